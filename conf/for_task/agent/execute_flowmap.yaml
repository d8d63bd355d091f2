gamma: 1.0          # any discount would reward putting the cost off
target_samples: 1   # rewards are noisy, and the best of several adds up the critics' errors
gradient_at: actor
