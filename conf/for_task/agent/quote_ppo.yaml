episodes_per_round: 256  # most steps bring no fill, so an episode teaches little
entropy: 0.1
gae_lambda: 0.5
