"""The loops over a market's records, in C++."""
