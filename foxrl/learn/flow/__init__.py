"""The flow-map agent, after arXiv 2605.12416. Time 0 is noise, and 1 the action."""
