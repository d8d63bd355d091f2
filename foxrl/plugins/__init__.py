"""The built-in choices, a folder per slot. Only the registry loads them."""
