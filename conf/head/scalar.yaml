alpha: 0.9
tau: 0.03
floor: -1.0
bonus_from: target
init_gain: 0.1
