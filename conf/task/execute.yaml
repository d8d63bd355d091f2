lots: 1                 # of the parent order
child_lots: null        # null: a tenth of the parent, and at least one
urgency: 2.0            # of the almgren_chriss baseline: kappa x the horizon; near 0 it is twap
learn_from: follow      # the baseline that the policy starts from, and must clearly beat to leave; or best, or null
# The plain rules that play beside the policy. Each is a plugin, and is tuned on the training span.
baselines: [cross, twap, almgren_chriss, obizhaeva_wang, join, follow, rule, follow_all, peg, passive_twap, vwap, pov]
benchmark: best         # the best plain rule on validation, or the name of the baseline to beat
close_penalty_ticks: 2  # for each lot that the deadline cannot fill from the visible book
spread_in: ticks        # or bps, which lets the network memorise the price level
