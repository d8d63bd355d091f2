ticks_per_lot: null  # by which each lot of ours shifts the price; null: fitted on the training span
half_life: 60s       # of that shift; data cannot tell it
