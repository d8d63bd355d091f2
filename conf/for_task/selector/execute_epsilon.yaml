start: 0.3
