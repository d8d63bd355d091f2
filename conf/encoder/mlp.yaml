width: 64
layers: 2
stack: 1  # how many of the latest states it sees
