# @package _global_
validation_episodes: 128
test_episodes: 1024
