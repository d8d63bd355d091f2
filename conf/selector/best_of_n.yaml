samples: 32
