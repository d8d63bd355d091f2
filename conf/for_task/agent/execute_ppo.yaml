episodes_per_round: 512  # a parent order is soon filled, so an episode teaches little
gamma: 1.0               # any discount would reward putting the cost off
