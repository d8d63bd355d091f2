"""Runs feature plugins over the rows of a market or of a live stream."""
