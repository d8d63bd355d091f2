path: ???                   # a message file, whose book file may lie beside it, or a folder tree of days
symbol: null                # a ticker; needed if the files hold several
tick: null                  # null: the greatest common divisor of the quotes
tick_value: null            # dollars a tick and lot; null: a lot is one share
timezone: America/New_York  # of the days and hours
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
