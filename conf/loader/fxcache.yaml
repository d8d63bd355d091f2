path: ???          # Parquet or CSV, from `foxrl features` or your own
real_spread: null  # true: quotes follow the stored spread; false: close +- half a tick; null: true if it is stored
columns: null      # the other columns that the policy sees, such as [a,b] or []; null: all
tick: null         # null: from the file
tick_value: null   # currency a tick and lot
level_lots: 1      # at each of ten levels, a tick apart
max_gap_s: null    # the longest pause that is no break; null: the segment column, or without one, five usual bars, and at least 60
