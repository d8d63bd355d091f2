"""The built-in rules for a parent order."""
