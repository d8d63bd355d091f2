"""The hot steps: CUDA sources with the only Python that imports PyCUDA, and C++ for the CPU."""

from pathlib import Path

SOURCES = Path(__file__).parent / "cuda"
