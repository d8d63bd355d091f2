# What experiment=smoke sets for this head.
bonus_from: online
init_gain: 1.0
