"""Environments: a task on a market, and Gymnasium in both directions."""
