# @package _global_
preset:
  actions: desk
  head:
    scalar: {tau: 0.001, alpha: 0.95}
  selector:
    epsilon: {start: 0.3, end: 0.2}
validation_episodes: 1024
features:
  use: [basic, depth, gaps, microprice, order_flow, signed_volume, trade_prices, volatility, averages]
agent:
  # A price gains little against the noise of a fill, so the policy keeps a weak pull to its teacher.
  episodes_per_round: 1024  # a parent order is soon filled, so an episode teaches little
  replay_episodes: 8192
  updates_per_round: 100
  gamma: 1.0                # any discount would reward putting the cost off
  n_step: 3
  target_every: 10
  weight_decay: 0.5
  rounds: 60
  batch_size: 1024
  lr: 0.002
  averaging: 0.002
  final_imitation_share: 0.1
  imitation_falls_in: 0.25
