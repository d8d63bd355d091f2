rounds: 200
gae_lambda: 0.4
entropy: 0.05
imitation: 0.1
weight_decay: 0.1
