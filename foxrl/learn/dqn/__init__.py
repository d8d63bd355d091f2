"""The DQN's replay, losses, learners and rounds."""
