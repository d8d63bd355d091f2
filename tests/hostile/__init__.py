"""A seeded exchange that does all that real ones do wrong, and a desk that checks a live policy against it.

Time is simulated, so a day takes milliseconds and the same seed gives the same day.
"""
