"""Builds and calls the C++ libraries of the CPU. Their sources lie with the code that uses them."""
