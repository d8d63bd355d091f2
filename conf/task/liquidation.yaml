steps: 10
risk: 0.1  # the cost, at each step, of the square of what is left
