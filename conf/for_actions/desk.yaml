# @package _global_
task:
  learn_from: best
features:
  use: [basic, depth, gaps, microprice, order_flow, signed_volume, trade_prices, volatility, averages]
