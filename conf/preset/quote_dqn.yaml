# @package _global_
preset:
  actions: quotes
agent:
  # Most steps bring no fill, so an episode teaches little and gradients are noisy.
  rounds: 40
  episodes_per_round: 256
  replay_episodes: 8192
  batch_size: 1024
  lr: 0.002
  gamma: 0.93  # a position can be closed at any step, so later rewards are mostly noise
  n_step: 1    # any later step may be exploration, and a wrong quote is dear
