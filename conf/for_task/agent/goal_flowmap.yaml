demonstration_noise: 0.3
offline_updates: 1500
online_rounds: 15
episodes_per_round: 10
gamma: 0.95
gradient_at: actor
