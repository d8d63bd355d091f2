# @package _global_
preset:
  actions: continuous
test_episodes: 512  # each is played by five policies, of which two search
features:
  use: [basic]      # with more inputs, its critics memorise a short file
agent:
  demonstrations: 128
  episodes_per_round: 8
  gamma: 0.97
  target_samples: 1   # rewards are noisy, and the best of several adds up the critics' errors
  eta: 2.0            # from short to long
  gradient_at: actor
