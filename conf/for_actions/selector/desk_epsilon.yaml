end: 0.2
