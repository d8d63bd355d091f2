"""What foxrl is timed against. Each has the easier job: one lot at market, a fixed cost and no latency."""
