# @package _global_
# Episodes ten times as long, and fewer of them, so that time and memory stay near those of the defaults.
horizon: 6000
validation_episodes: 32
test_episodes: 256
stress_episodes: 32
agent:
  episodes_per_round: 16
