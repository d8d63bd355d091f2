atoms: 51
vmin: -5.0
vmax: 5.0
action_gap: 0.8
mean_weight: 10.0
loss_knee: null
init_gain: 0.1
