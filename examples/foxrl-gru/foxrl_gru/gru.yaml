width: 32
context: 8  # how many of the latest states it reads
