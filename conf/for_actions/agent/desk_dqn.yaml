# A price gains little against the noise of a fill, so the policy keeps a weak pull to its teacher.
rounds: 60
updates_per_round: 100
batch_size: 1024
n_step: 3
lr: 0.002
weight_decay: 0.5
averaging: 0.002
final_imitation_share: 0.1
imitation_falls_in: 0.25
