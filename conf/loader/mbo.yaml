# The keys are those of mbp10.yaml, which explains them.
path: ???
symbol: null
publisher_id: null
definitions: null
tick: null
tick_value: null
first_day: null
last_day: null
hours: null
timezone: UTC
calendar: null
snapshot_interval: 50
max_gap_s: 60
skip_bad_files: false
cache: null
cache_gb: 50
workers: null
