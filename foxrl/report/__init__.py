"""Self-contained pages. They have no scripts, and fetch nothing."""
