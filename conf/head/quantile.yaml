quantiles: 16
cvar: 1.0          # it acts by the mean of this share of an action's worst returns; 1 is the plain mean
kappa: 0.01        # errors below it, in units of agent.reward_scale, count by their square; more biases the tails
action_gap: 0.7    # the share of an action's disadvantage that is added to its reward
mean_weight: 30.0  # of the mean's squared error, beside the quantile loss
init_gain: 0.1
init_spread: 0.7   # the deviation of the starting distribution
