taker_charge: 0.1
