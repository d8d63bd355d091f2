path: null  # coefficients from `foxrl fit-fill`; null: fit them on this run's training span
seed: 0     # of the draws
