# @package _global_
test_episodes: 512  # each is played by five policies, of which two search
features:
  use: [basic]      # a dataset's observations are those of foxrl/Market-v0
