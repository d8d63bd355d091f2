start: 0.5  # the chance of a random action in the first round
end: 0.05   # and in the last
