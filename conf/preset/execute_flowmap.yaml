# @package _global_
preset:
  actions: continuous
validation_episodes: 1024
features:
  use: [basic]      # with more inputs, its critics memorise a short file
test_episodes: 512  # each is played by five policies, of which two search
agent:
  gamma: 1.0          # any discount would reward putting the cost off
  target_samples: 1   # rewards are noisy, and the best of several adds up the critics' errors
  gradient_at: actor
