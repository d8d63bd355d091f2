defaults:
  - _self_
  - loader: synthetic
  - task: trade
  - fill: queue
  - impact: auto
  - reward: pnl
  - actions: ${foxrl_preset_actions:full}  # the preset's
  - encoder: mlp
  - optional head: ${foxrl_usual:head,scalar}  # all_actions has none
  - selector: ${foxrl_usual:selector,epsilon}
  - controller: none
  - agent: ${foxrl_usual:agent,dqn}  # or the preset's, unless a part of the DQN is named
  - preset: ${foxrl_preset:}  # the defaults of this task and agent
  - optional preset_head@head: ${foxrl_preset:}_${foxrl_usual:head,scalar}
  - optional preset_selector@selector: ${foxrl_preset:}_${foxrl_usual:selector,epsilon}
  - optional hydra/for_launcher: null  # the command sets it, since Hydra cannot look its launcher up here
  - optional hydra/usual_agent: null   # likewise, since it cannot look at the settings that were typed
  - experiment: null
  - optional experiment/head@head: ${experiment}_${foxrl_usual:head,scalar}
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
seeds: 1                  # agents to train side by side, from `seed` upward
engine: auto              # or fused, step, cpu
precision: tf32           # or float32: of matrix products while engine=fused trains
strict: false             # exit 3 unless the verdict is a pass
horizon: 600              # decisions an episode; with loader.snapshot_interval=5s, also a time such as 5min
fee_ticks: null           # for each lot traded; null: 0.25, or 0 where a fee in basis points is given
maker_fee_ticks: null     # for a lot that rested; a rebate is negative; null: fee_ticks
taker_fee_ticks: null     # for a lot that crossed
fee_bps: null             # in basis points of the value traded, at each fill's own price; it adds to fee_ticks
maker_fee_bps: null       # for a lot that rested; a rebate is negative; null: fee_bps
taker_fee_bps: null       # for a lot that crossed
latency_us: 500           # from a decision until its order reaches the exchange; or samples, such as [300,450,2000]
feed_latency_us: 0        # from a record's time until the policy has it; or samples
reaction: fitted          # of others to our resting orders, where the data has order ids; or none
stop_at: null             # end training at this validation mean
max_train_time: null      # such as 2min: end training at the first validation after it
validation_share: 0.2     # of the rows; training takes the first, the test the last
test_share: 0.2
validation_from: null     # a date or a time, in place of the share, such as 2024-01-08 or 2024-01-08T14:30
test_from: null           # both are in loader.timezone
seen_until: null          # the last day that your own strategy or alpha has seen; the test leaves that out
min_test_days: 5          # fewer test days of real data give an inconclusive verdict
unseen_symbols: []        # of loader.symbol: those that are tested, and teach the policy nothing
folds: null               # walk forward instead, over this many test spans of whole trading days
fold: null                # train only this one, from 0; null: all, with one verdict
fold_days:
  test: null              # null: so that the folds together test nearly half of the days
  validation: null        # null: as many as the test
  train: null             # null: all earlier days
validation_episodes: 256  # at most, spread evenly over the span; task=execute plays each on both sides
test_episodes: 2048
stress_episodes: null     # of those, for each stress case; null: all on real data, and 256 on synthetic; 0: none
explain: true             # find which inputs the policy relies on, for the report
member_blotters: true     # false: the members of a population write no blotter.csv
checkpoint_every_s: 2     # or less often, to keep writing under 5% of the time; 0: at every chance
threads: null             # on the CPU; null: one for torch, and more where that pays and changes no result

alpha:
  path: null              # an alpha cache from `foxrl stack`, or a CSV or Parquet table of times and logits
  column: null            # null: alpha_logit, alpha, logit, or the only one
  time_column: null       # null: ts_recv, ts_event, timestamp, time, datetime, ts, or pandas' index
  timezone: null          # of times without one, such as America/New_York; null: UTC, if they fit no other zone
  known_after: null       # how long after its stamp a row was known, such as 1min for bars stamped at their open
  instrument_column: null # for a table of several instruments; null: symbol
  symbol: null            # the one to take
  trust: false            # true: do not refuse what looks like several instruments
features:
  use: [basic, depth, microprice, order_flow, signed_volume, volatility, averages]  # plugins; docs/features.md has more
  without: []             # inputs of the account to leave out: countdown, parent, order_scales
  path: null              # a CSV or Parquet table of times and more inputs for the policy
  columns: null           # such as [a,b]; null: all
  time_column: null       # these are as for the alpha
  timezone: null
  known_after: null
  instrument_column: null
  symbol: null
  trust: false

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}-${foxrl_token:}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}-${foxrl_token:}-sweep
    subdir: ${hydra.job.num}
  output_subdir: null     # foxrl writes .hydra/ itself, once it knows that the folder is free
  job:
    name: foxrl
    chdir: false
