"""CUDA sources, and the only Python that imports PyCUDA."""
