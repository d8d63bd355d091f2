# @package _global_
features:
  use: [basic, depth, gaps, microprice, order_flow, signed_volume, trade_prices, volatility, averages]
