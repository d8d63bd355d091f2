"""Three ways to play a batch of episodes with a network."""
