model: pessimistic  # or probabilistic, optimistic
power: 3            # of the probabilistic model
