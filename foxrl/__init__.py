"""Learns trading policies from order books, and says honestly whether they are any good."""
