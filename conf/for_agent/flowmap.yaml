# @package _global_
test_episodes: 512  # each is played by five policies, of which two search
