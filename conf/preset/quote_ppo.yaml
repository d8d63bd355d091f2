# @package _global_
preset:
  actions: quotes
agent:
  # Most steps bring no fill, so an episode teaches little and gradients are noisy.
  rounds: 160
  episodes_per_round: 512
  minibatches: 8
  lr: 0.004
  gamma: 0.93     # a position can be closed at any step, so later rewards are mostly noise
  gae_lambda: 0.5
  entropy: 0.2
  imitation: 0.3  # more, and a teacher that never quotes hides quotes that pay
