defaults:
  - override /encoder@_global_.encoder: identity
  - override /head@_global_.head: null
  - override /selector@_global_.selector: one_step

# What it clones
dataset: null              # your transitions, as Parquet or .npz; or the folder of a DQN's run
demonstrators: null        # such as [twap,follow]; null: the task's own mix, or none beside a dataset
demonstrations: 512        # episodes to record, in equal shares
demonstration_noise: 0.2   # the deviation added to their actions; without it the critics learn no slope

# The actor and each critic, on top of an encoder of its own
width: 64
layers: 2
time_frequencies: 0        # cosines and sines that embed each time, beside the time itself
chunk: 1                   # steps that one decision plans

# Offline
offline_updates: 2000
loss: mf                   # off the diagonal; or lsd, psd
warmup: null               # updates on the diagonal alone; null: a twentieth of the offline ones
anneal_end: null           # the update from which jumps have any length; null: a quarter of the offline ones

# Online
online_rounds: 20          # each plays a batch of episodes, and then learns
episodes_per_round: 32
eta: 1.0                   # the radius of the trust region around the cloned actor
adaptive_eta: true         # shrink it where the critics disagree, by beta
beta: 0.3
gradient_at: anchor        # or actor: whose action the slope is taken at; only that can settle inside the region
unit_gradient: true
online_cloning: 0.0        # the weight of the offline losses
explore_with: one_step     # or selector
exploration_noise: 0.1     # the deviation added to its actions
replay_steps: 2000000      # beyond the offline data; then the oldest go first
validate_every: 2          # rounds

# Both
updates_per_round: 100
batch_size: 128
gamma: 0.99
tau: 0.02                  # the rate at which the target critics follow
target_samples: 4          # the next action is the best of this many
lr: 0.002
final_lr_share: 0.1        # in each phase the rate falls linearly to this share of lr
reward_scale: null         # a unit of value; null: a tenth of a typical return in the offline data
