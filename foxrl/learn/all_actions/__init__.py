"""Policy iteration that tries every action from the same state, on the same market path."""
