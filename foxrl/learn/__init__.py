"""What an agent learns with: engines, replay, losses and health checks."""
