"""Records to events to decision rows."""
