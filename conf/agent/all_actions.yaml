rounds: 50               # each tries every action along a batch of episodes, and then learns
patience: 15             # training ends after so many rounds without a better result on validation
episodes_per_round: null # null: 6,144 x the square root of the number of instruments; fewer if they last over 40 steps
fork_share: 0.2          # of an episode's steps: those at which every action is tried
move_decay: 0.97         # the mid's move k steps after an action counts for it by this to the power of k
replay_rounds: 10        # whose labels it learns from
updates_per_round: 300
batch_size: 2048         # states
step: 6.0                # a round aims at logits of kept x the last ones + step x the standardised advantages
kept: 0.9
lr: 0.01                 # it falls to a fiftieth within each round
final_lr_share: 0.2      # of lr: what the last round begins with
weight_decay: 0.5
fallback: true           # where validation shows no lead, try a copy of the best rule
