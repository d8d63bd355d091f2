"""Tables of any desk: snapshots, quote updates or level updates, and their trades."""
