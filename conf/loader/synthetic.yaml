market: clear          # or noisy, nosignal; or quoting, for task=quote
events: 400000         # finished books, ten a second
snapshot_interval: 1   # or a time; the signal is planted in every event; the optimum is known only at 1
seed: 0                # of the market; the top-level seed is that of the training
flip_rate: null        # the chance that the hidden regime flips at an event; null: the market's
tilt: null             # how far the regime tilts the moves, between -1 and 1
clarity: null          # how far it shifts the top sizes, in deviations of their noise
