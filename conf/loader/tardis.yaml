path: ???         # a folder tree with the files of trades, and those of books
exchange: null    # such as binance-futures; needed if the files hold several
symbol: null      # likewise
book: null        # incremental_book_L2, book_snapshot_25, book_snapshot_5, book_ticker or quotes; null: the fullest
calendar: 24/7
# The rest are as in table.yaml.
tick: null
lot_size: null
multiplier: 1
tick_value: null
currency: null
first_day: null
last_day: null
hours: null
timezone: UTC
snapshot_interval: 50
max_gap_s: 60
skip_bad_files: false
cache: null
cache_gb: 50
workers: null
