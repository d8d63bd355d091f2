# Sizes are in the data's own unit. lots may be a share of the usual volume within the horizon, such as 1%.
lots: null              # of the bid, and of the ask; null: the minimum order
min_order: null         # no order is smaller, unless it closes the position; null: one lot
max_position: null      # null: three quotes
# The baselines that play beside the policy. Each is a plugin, and is tuned on the training span.
baselines: [join_both, band, skew, drop_threatened, avellaneda_stoikov, glft, last_trade, forecast, constant]
benchmark: best         # the best baseline on validation, which may be flat; or the name of the baseline to beat
close_penalty_ticks: 2  # for each lot that the final close cannot fill from the visible book
spread_in: ticks        # or bps, which lets the network memorise the price level
