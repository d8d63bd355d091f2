tau: 0.01
