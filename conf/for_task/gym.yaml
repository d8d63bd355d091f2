# @package _global_
validation_episodes: 20
test_episodes: 100
