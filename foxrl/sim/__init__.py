"""The exchange and the episode."""
