episodes_per_round: 256  # most steps bring no fill, so an episode teaches little
replay_episodes: 8192
n_step: 1                # any later step may be exploration, and a wrong quote is dear
