# A price gains little against the noise of a fill, so the policy keeps a weak pull to its teacher.
rounds: 150
gae_lambda: 0.5
entropy: 0.1
weight_decay: 0.2
final_imitation_share: 0.1
imitation_falls_in: 0.25
