# @package _global_
preset:
  actions: full
validation_episodes: 20
test_episodes: 100
agent:
  rounds: 80
  validate_every: 2
  episodes_per_round: 8
  updates_per_round: 150
  batch_size: 128
  replay_episodes: 512
  gamma: 0.99
  n_step: 3
  lr: 0.002
  weight_decay: 0.0
