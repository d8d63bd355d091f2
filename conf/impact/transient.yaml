ticks_per_lot: null  # by which a size of 1, in the data's own unit, shifts the price; null: fitted on the training span
half_life: 60s       # of that shift; data cannot tell it
