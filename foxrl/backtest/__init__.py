"""Plays the test span with a policy, its baselines and the stress cases, and writes the blotter."""
