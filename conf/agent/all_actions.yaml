rounds: 20               # each tries every action along a batch of episodes, and then learns
episodes_per_round: 4096 # over all instruments; fewer where they last over 40 steps
exploration: 0.03        # the chance of a random action, so that states off the policy's path are labelled too
move_decay: 0.67         # the mid's move k steps after an action counts for it by this to the power of k
replay_rounds: 3         # whose labels it learns from
updates_per_round: 300
batch_size: 2048         # states
step: 5.0                # a round aims at logits of kept x the last ones + step x the standardised advantages
kept: 0.9
lr: 0.003                # it falls to a fiftieth within each round
weight_decay: 0.3
fallback: true           # where validation shows no lead, try a copy of the best rule
