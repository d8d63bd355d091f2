# @package _global_
preset:
  actions: full
validation_episodes: 20
test_episodes: 100
