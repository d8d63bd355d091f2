# @package _global_
preset:
  actions: continuous
validation_episodes: 20
test_episodes: 100
agent:
  demonstrations: 64
  online_rounds: 25
  episodes_per_round: 2
  updates_per_round: 200
  exploration_noise: 0.3
  gamma: 0.98
  target_samples: 1  # over a long episode, the best of several adds up the critics' errors
