defaults:
  - override /head@_global_.head: null
  - override /selector@_global_.selector: softmax

rounds: null            # each plays a batch of episodes, and then learns; null: 100 or more, by the data and validation
episodes_per_round: 64
epochs: 3               # passes over a round's episodes
minibatches: 4          # a pass; each holds whole episodes
gamma: null             # null: from how long the signal lasts
gae_lambda: 0.8
remove_luck: true       # learn a faint signal from rewards without the moves that nothing foresaw
clip: 0.3               # the share by which a round may change an action's chance
entropy: 0.4            # the weight of its bonus; it falls to zero over the planned rounds
value_weight: 1.0       # of the critic's squared error
imitation: 3.0          # the weight of acting as the task's teacher does, where it has one
final_imitation_share: 0.01  # it falls geometrically to this share; lower in proportion beyond 5,000 rows
imitation_falls_in: 1.0  # this share of the planned rounds
lr: 0.01
final_lr_share: 0.1     # the rate falls linearly to this share of lr
weight_decay: 0.0
grad_clip: 0.5          # of the gradient's norm
reward_scale: null      # ticks a unit of value; null: a typical return on the training span
validate_every: null    # rounds; null: a tenth of those planned, and at least 2
