"""The simulator, written once in C++: a library for the CPU, and part of the cubins for the GPU."""
