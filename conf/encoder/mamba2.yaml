width: 32
heads: 4
state: 16
window: 16
