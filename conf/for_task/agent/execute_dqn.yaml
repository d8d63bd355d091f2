episodes_per_round: 1024  # a parent order is soon filled, so an episode teaches little
replay_episodes: 8192
updates_per_round: 75
gamma: 1.0                # any discount would reward putting the cost off
n_step: 6
target_every: 10
weight_decay: 2.0
