"""Numba kernels for the CPU. Arrays are [features, rows], so that inner loops are long ones over rows."""
