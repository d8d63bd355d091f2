rounds: null             # each plays a batch of episodes, and then learns; null: 20 or more, by the data and validation
episodes_per_round: 64
updates_per_round: null  # null: one for every 400 training rows, from 25 to 200
batch_size: 512          # transitions an update; null: as many whole episodes as a round plays
stretch: 45              # consecutive transitions that share one context, for encoders with memory
replay_episodes: 2048
gamma: null              # null: from how long the signal lasts
remove_luck: true        # learn a faint signal from rewards without the moves that nothing foresaw
n_step: null             # null: 1; 3 for a strong signal, and 8 where luck is removed
double_q: false
target_every: 20         # updates between copies of the whole network
optimizer: adamw         # or sgd
lr: 0.005
final_lr_share: 0.1      # the rate falls linearly to this share of lr
weight_decay: 0.05
grad_clip: 1.0           # elementwise
averaging: 0.005         # the policy is a moving average of the weights, at this rate; 1 is no average
reward_scale: null       # ticks a unit of value; null: a typical return on the training span
terminal_reward: false   # pay an episode's whole result on its last step
imitation: 6.0           # ticks: the weight of acting as the task's teacher does, where it has one
final_imitation_share: 1.0e-4  # it falls geometrically to this share; lower in proportion beyond 5,000 rows
imitation_falls_in: 1.0  # this share of the planned rounds
validate_every: null     # rounds; null: a tenth of those planned, and at least 2
check_every: 50          # episodes between checks of the kill criteria
stop_on_kill: false      # stop at the first check that fails
