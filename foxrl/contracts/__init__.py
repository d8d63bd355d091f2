"""The protocols that plugins follow, and the plain values that they exchange."""
