ticks_per_lot: null  # as for impact=transient, but null means no impact on a synthetic market
half_life: 60s
