# @package _global_
preset:
  actions: continuous_quotes
test_episodes: 512  # each is played by five policies, of which two search
features:
  use: [basic]      # with more inputs, its critics memorise a short file
agent:
  # It clones the best rule closely, which on most real books is not to quote, and then explores widely.
  demonstrators: [best]
  demonstration_noise: 0.03
  exploration_noise: 0.4
  episodes_per_round: 64
  batch_size: 512
  gamma: 0.95
  target_samples: 1  # rewards are noisy, and the best of several adds up the critics' errors
  eta: 2.0
  gradient_at: actor
