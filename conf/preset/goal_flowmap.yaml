# @package _global_
preset:
  actions: continuous
validation_episodes: 128
test_episodes: 1024
agent:
  demonstration_noise: 0.3
  offline_updates: 1500
  online_rounds: 15
  episodes_per_round: 10
  gamma: 0.95
  gradient_at: actor
