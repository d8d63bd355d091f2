trade_rate_target: 0.08  # a ceiling on the share of decisions whose order trades, rests or cancels
method: search           # for the threshold that meets it, before each validation; or integral, by the gain
sharpe_target: 0.5       # of episode returns
threshold_gain: 0.01
attenuation_gain: 0.005
smoother_rate: 0.1
smoother_floor: 0.4
sharpe_episodes: 100     # the most recent ones
