# A price is a narrow cell of the urgency, so the clone must be exact and its steps short.
demonstrators: [best]
demonstrations: 4096
demonstration_noise: 0.02
offline_updates: 6000
batch_size: 256
lr: 0.004
final_lr_share: 0.02
online_rounds: 10
episodes_per_round: 256
eta: 0.05
online_cloning: 1.0
