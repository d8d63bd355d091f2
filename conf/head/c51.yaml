atoms: 51
vmin: -5.0         # the support, in units of agent.reward_scale
vmax: 5.0
cvar: 1.0          # it acts by the mean of this share of an action's worst returns; 1 is the plain mean
action_gap: 0.7    # the share of an action's disadvantage that is added to its reward
mean_weight: 30.0  # of the mean's squared error, beside the cross-entropy
loss_knee: null    # compresses returns below minus this, and so understates losses
init_gain: 0.1
init_spread: 0.7   # the deviation of the starting distribution; null starts it uniform
