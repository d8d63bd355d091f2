gamma: 1.0  # any discount would reward putting the cost off
