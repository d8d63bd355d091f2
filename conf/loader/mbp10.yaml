path: ???              # a DBN, CSV, JSON Lines or Parquet file, or a folder tree of them
symbol: null           # a symbol, an instrument id or a parent such as ES.FUT; needed for unrelated books
publisher_id: null     # null: the symbol's busiest
definitions: null      # a file or folder of definitions, if they are not under path
tick: null             # null: from the definition, or else the greatest common divisor of the quotes
tick_value: null       # currency a tick and lot, such as 12.5 for ES; null: from the definition
first_day: null        # such as 2024-01-02
last_day: null         # included
hours: null            # such as 08:30-15:00
timezone: UTC          # of the days and hours, such as America/Chicago
calendar: null         # an exchange's code, such as XNYS, or 24/7; null: that of CME or of US shares, if the data is theirs
snapshot_interval: 50  # finished events a decision row; or a time, such as 5s
max_gap_s: 60          # a longer silence has no rows, and episodes hold their positions through it
skip_bad_files: false  # go on without them; the verdict lists them
cache: null            # a folder; null: $XDG_CACHE_HOME/foxrl/markets
cache_gb: 50           # beyond this, the entries that were used least recently are removed; null: no limit
workers: null          # files decoded at once; null: one a core, up to 16
