# @package _global_
preset:
  actions: full
validation_episodes: 20
test_episodes: 100
agent:
  episodes_per_round: 16
  epochs: 8
  gamma: 0.99
  gae_lambda: 0.95
  entropy: 0.01
  lr: 0.003
