path: ???          # Parquet or CSV, from `foxrl features` or your own
real_spread: null  # true: quotes follow the stored spread; false: close +- half a tick; null: true if it is stored
spread_ticks: null # the least spread to pay, and the spread itself where the table has none
columns: null      # the other columns that the policy sees, such as [a,b] or []; null: all
tick: null         # null: from the file
tick_value: null   # currency a tick and lot
level_lots: 1      # at each of ten levels, a tick apart
max_gap_s: null    # the longest pause that is no break; null: the segment column, or without one, five usual bars, and at least 60
time_column: null  # the rows are sorted by it. It and the next four are as for the alpha, in config.yaml.
timezone: null
known_after: null
instrument_column: null
symbol: null
calendar: null     # an exchange's code, such as XNYS; null: that of the books that `foxrl features` read, if any
trust: false       # true: do not refuse what looks like several instruments, or like a wrong price
