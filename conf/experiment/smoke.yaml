# @package _global_
# The settings and schedule of foxrl's predecessor: a linear head that takes one SGD step on each of 1,000
# episodes. It checks that the machinery is alive, and is not expected to pass.
defaults:
  - override /encoder: identity
  - override /head: scalar
  - override /selector: ${foxrl_if_equal:${head},c51,thompson,epsilon}
  - override /preset_selector@selector: null  # Hydra cannot look up a choice that is itself interpolated
  - override /actions: full
  - override /controller: threshold_kelly

seed: 3405691582  # 0xCAFEBABE
features:
  use: [basic]
  without: [countdown, parent, order_scales]
task:
  spread_in: bps
controller:
  method: integral
agent:
  rounds: 1000
  episodes_per_round: 1
  updates_per_round: 1
  batch_size: null
  replay_episodes: 1
  gamma: 0.99
  remove_luck: false
  n_step: 1
  double_q: false
  target_every: 10
  optimizer: ${foxrl_if_equal:${hydra:runtime.choices.encoder},mamba2,adamw,sgd}
  lr: 1.0e-4
  final_lr_share: 1.0
  weight_decay: 0.0
  grad_clip: 1.0
  averaging: 1.0
  reward_scale: 1000.0
  terminal_reward: true
  validate_every: 100
  check_every: 50
