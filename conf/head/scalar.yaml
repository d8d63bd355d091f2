alpha: 0.9          # the weight of the Munchausen bonus
tau: 0.03           # its temperature, in units of agent.reward_scale
floor: -1.0         # its lower bound
bonus_from: target  # or online: the network whose values give the bonus
init_gain: 0.1
