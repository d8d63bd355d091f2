"""From held-out episodes to a verdict."""
