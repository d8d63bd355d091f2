"""Numba kernels for the CPU. Arrays are [features, rows], so that every inner loop is a long one over rows."""
