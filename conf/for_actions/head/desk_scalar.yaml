tau: 0.001
alpha: 0.95
