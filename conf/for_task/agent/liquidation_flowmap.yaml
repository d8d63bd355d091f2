gamma: 1.0
