# @package _global_
preset:
  agent: all_actions
  actions: desk
  head:
    scalar: {tau: 0.001, alpha: 0.95}
  selector:
    epsilon: {start: 0.3, end: 0.2}
validation_episodes: 1024
features:
  use: [basic, depth, gaps, microprice, order_flow, signed_volume, trade_prices, volatility, averages]
