atoms: 51
vmin: -5.0
vmax: 5.0
action_gap: 0.8
loss_knee: null
init_gain: 0.1
