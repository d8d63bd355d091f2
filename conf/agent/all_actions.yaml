rounds: 40               # each tries every action along a batch of episodes, and then learns
patience: 12             # training ends after so many rounds without a better result on validation
episodes_per_round: null # null: 4,096 x the square root of the number of instruments; fewer if they last over 40 steps
fork_share: 0.25         # of an episode's steps: those at which every action is tried
exploration: 0.03        # the chance of a random action, so that states off the policy's path are labelled too
move_decay: 0.97         # the mid's move k steps after an action counts for it by this to the power of k, from round 17 on
replay_rounds: 4         # whose labels it learns from
updates_per_round: 300
batch_size: 2048         # states
step: 10.0               # a round aims at logits of kept x the last ones + step x the standardised advantages
kept: 0.9
lr: 0.01                 # it falls to a fiftieth within each round
weight_decay: 0.1
fallback: true           # where validation shows no lead, try a copy of the best rule
