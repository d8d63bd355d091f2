# What experiment=smoke sets for this head.
vmin: -10.0
vmax: 10.0
action_gap: 0.0
mean_weight: 0.0
loss_knee: 5.0
init_gain: 1.0
init_spread: null
