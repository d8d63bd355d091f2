# @package _global_
preset:
  actions: continuous
validation_episodes: 128
test_episodes: 1024
agent:
  demonstrations: 500
  demonstration_noise: 0.3
  offline_updates: 1500
  loss: psd
  online_rounds: 15
  episodes_per_round: 10
  gamma: 1.0
  gradient_at: actor
