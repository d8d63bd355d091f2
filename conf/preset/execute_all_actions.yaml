# @package _global_
preset:
  actions: desk
validation_episodes: 1024
features:
  use: [basic, depth, gaps, microprice, order_flow, signed_volume, trade_prices, volatility, short_averages, relative]
task:
  learn_from: null
