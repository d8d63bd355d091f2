path: ???              # a .dbn or .dbn.zst file, or a folder tree of them
symbol: null           # or an instrument id; needed if the files hold several
publisher_id: null     # null: the symbol's busiest
tick: null             # null: the greatest common divisor of the quotes
tick_value: null       # currency a tick and lot, such as 12.5 for ES
snapshot_interval: 50  # finished events a decision row
max_gap_s: 60          # no episode crosses a longer silence
