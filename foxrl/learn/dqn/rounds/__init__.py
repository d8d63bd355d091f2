"""Rounds of playing and learning, for every member of a population."""
