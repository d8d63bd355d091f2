demonstrators: [best]
demonstration_noise: 0.05
exploration_noise: 0.1
