"""The exact flow map from N(0, 1) to N(mean, deviation²)."""

import torch


def gaussian_flow(mean, deviation):
    def spread(t):
        return ((1 - t) ** 2 + (t * deviation) ** 2) ** 0.5

    def flow(x, r, t):
        r, t = (time + torch.zeros_like(x) for time in (r, t))
        jumped = t * mean + spread(t) / spread(r) * (x - r * mean)
        velocity = mean + (t * deviation**2 - (1 - t)) / spread(t) ** 2 * (x - t * mean)
        return torch.where(r == t, velocity, (jumped - x) / torch.where(r == t, 1, t - r))

    return flow


def normal(*shape, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def uniform(*shape, seed=1):
    return torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
