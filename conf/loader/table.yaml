path: ???                 # a CSV, Parquet or JSON Lines file, or a folder tree of them
trades: null              # the same, of trades: time, price, size, and perhaps side and symbol
shape: snapshots          # a row is a whole book; or quotes: one side's new best; or levels: the new size at a price
columns:                  # your own names, in any letter case
  time: time              # index: the unnamed index that pandas saves
  date: null              # if time is a time of day
  symbol: symbol          # if there is one
  # Of snapshots. Each names the best level, and deeper ones count up from its number. Or it names a list.
  bid_price: bid_price_1
  bid_size: bid_size_1
  ask_price: ask_price_1
  ask_size: ask_size_1
  volume: null            # traded since the row before
  turnover: null          # the same, in money
  total_volume: null      # as running totals
  total_turnover: null
  # Of updates, and of loader.trades.
  side: side              # of an update: bid, ask or trade; of a trade: the aggressor, buy or sell
  price: price
  size: size
  is_snapshot: null       # true in the level updates that replace the whole book
  # Of loader.trades, where they differ from the above. Without it: of trades among the books' rows.
  trade_time: null
  trade_symbol: null
  trade_price: null
  trade_size: null
  trade_side: null
  buyer_is_maker: null    # in place of a side
header: null              # the columns of a CSV file that does not name them, such as [time,bid_price_1,...]
trade_header: null
symbol: null              # needed if the files hold several
symbol_in_name: false     # each file's name, up to the first _ or ., is its symbol
timezone: UTC             # of times that have no zone, and of the days and hours
date: null                # of times of day: such as 2024-01-31; or name: the date in each file's name
day_start_hour: 0         # of a trading day; one that starts after noon has the date on which it ends
time_unit: null           # of a count since midnight: s, ms, us or ns
time_format: null         # of other spellings, such as '%d/%m/%Y %H:%M:%S.%f'
tick: null                # null: the greatest common divisor of the quotes
lot_size: null            # the step of sizes, such as 0.001; null: the greatest common divisor of the sizes
multiplier: 1             # money that a size of 1 gains when the price rises by 1, such as 50 for ES
tick_value: null          # money a tick and lot; null: tick x lot_size x multiplier
currency: null
# The rest are as in mbp10.yaml.
first_day: null
last_day: null
hours: null
calendar: null
snapshot_interval: 50
max_gap_s: 60
skip_bad_files: false
cache: null
cache_gb: 50
workers: null
