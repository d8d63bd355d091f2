model: auto  # exact on order-by-order data, and else pessimistic; or one of those, probabilistic or optimistic
power: 3     # of the probabilistic model
