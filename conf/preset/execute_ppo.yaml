# @package _global_
preset:
  actions: desk
validation_episodes: 1024
features:
  use: [basic, depth, gaps, microprice, order_flow, signed_volume, trade_prices, volatility, averages]
agent:
  # A price gains little against the noise of a fill, so the policy keeps a weak pull to its teacher.
  episodes_per_round: 512  # a parent order is soon filled, so an episode teaches little
  gamma: 1.0               # any discount would reward putting the cost off
  rounds: 150
  gae_lambda: 0.5
  entropy: 0.1
  weight_decay: 0.2
  final_imitation_share: 0.1
  imitation_falls_in: 0.25
