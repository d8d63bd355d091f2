"""What a run trains and tests on: a market, or somebody else's Gymnasium environment."""
