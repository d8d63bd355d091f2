demonstrations: 500
demonstration_noise: 0.3
offline_updates: 1500
loss: psd
online_rounds: 15
episodes_per_round: 10
gamma: 1.0
gradient_at: actor
