gamma: 1.0  # any discount would reward putting the cost off
n_step: 3
updates_per_round: 100
