# @package _global_
validation_episodes: 1024
