"""Measurements that are too slow, or need too much hardware, for the tests."""
