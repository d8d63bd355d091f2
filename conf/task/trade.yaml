# Sizes are in the data's own unit. lots may be a share of the usual volume within the horizon, such as 1%.
lots: null              # of an order; null: the minimum order
min_order: null         # no order is smaller, unless it closes the position; null: one lot
max_position: null      # null: one order
# The baselines that play beside the policy. Each is a plugin, and is tuned on the training span.
baselines: [long, rule, last_trade, forecast, constant]
benchmark: flat         # the baseline to beat, or best: the best baseline on validation
close_penalty_ticks: 2  # for each lot that the final close cannot fill from the visible book
spread_in: ticks        # or bps, which lets the network memorise the price level
