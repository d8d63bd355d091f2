width: 64
layers: 2
stack: 1
