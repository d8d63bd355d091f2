"""From a path to one book to trade: files, their cache, instruments and sessions."""
