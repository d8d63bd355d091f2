"""The built-in features. market/core/features.h computes them."""
