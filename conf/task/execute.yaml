# Sizes are in the data's own unit. lots and min_lots may be a share of the usual volume within the horizon, such as 5%.
lots: null              # of the parent order, or of the largest; null: the minimum order
min_lots: null          # of the smallest; null: all are of one size
min_order: null         # no order is smaller, unless it finishes the parent; null: one lot
min_horizon: null       # the shortest deadline, given as the horizon is; null: all have the whole horizon
side: both              # or buy, sell
limit_ticks: null       # no fill is further than this from the mid at the start, against us; null: no limit
max_participation: null # our lots stay within this share of all that trade, such as 0.1; null: no cap
price_step: 1           # our limit prices are multiples of this many ticks
child_lots: null        # null: a tenth of the parent, and at least the minimum order; a smaller parent's are in proportion
urgency: 2.0            # of the almgren_chriss baseline: kappa x the horizon; near 0 it is twap
learn_from: best        # the baseline that the policy starts from, and must clearly beat to leave; or a name, or null
# The baselines that play beside the policy. Each is a plugin, and is tuned on the training span.
baselines: [cross, twap, almgren_chriss, obizhaeva_wang, join, follow, rule, follow_all, peg, passive_twap, vwap, pov, last_trade, forecast, constant]
benchmark: best         # the best baseline on validation, or the name of the baseline to beat
close_penalty_ticks: 2  # for each lot that the deadline cannot fill from the visible book
spread_in: ticks        # or bps, which lets the network memorise the price level
