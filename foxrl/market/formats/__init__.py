"""Files as users have them, read strictly."""
