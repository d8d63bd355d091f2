"""The built-in networks on the CPU, in NumPy and Numba. At their sizes, dispatch is most of torch's time."""
