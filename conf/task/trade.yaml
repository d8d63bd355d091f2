lots: 1                 # an order
max_position: null      # null: one order
benchmark: flat         # the baseline to beat, or best: the best baseline on validation
close_penalty_ticks: 2  # for each lot that the final close cannot fill from the visible book
spread_in: ticks        # or bps, which lets the network memorise the price level
