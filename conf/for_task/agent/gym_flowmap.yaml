demonstrations: 64
online_rounds: 25
episodes_per_round: 2
updates_per_round: 200
