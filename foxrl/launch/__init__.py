"""Hydra: composing configs, sweeps and their workers, and resuming."""
