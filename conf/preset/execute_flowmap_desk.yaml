# @package _global_
preset:
  actions: continuous_desk
validation_episodes: 1024
features:
  use: [basic, depth, gaps, microprice, order_flow, signed_volume, trade_prices, volatility, averages]
test_episodes: 512  # each is played by five policies, of which two search
agent:
  # A price is a narrow cell of the urgency, so the clone must be exact and its steps short.
  gamma: 1.0          # any discount would reward putting the cost off
  target_samples: 1   # rewards are noisy, and the best of several adds up the critics' errors
  gradient_at: actor
  demonstrators: [best]
  demonstrations: 4096
  demonstration_noise: 0.02
  offline_updates: 6000
  batch_size: 256
  lr: 0.004
  final_lr_share: 0.02
  online_rounds: 10
  episodes_per_round: 256
  eta: 0.05
  online_cloning: 1.0
