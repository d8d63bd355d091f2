width: 32
heads: 4
state: 16
window: 16  # how many of the latest rows its sum covers
