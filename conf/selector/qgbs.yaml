beams: 4
branches: 4       # renoised copies of each beam
rounds: 1         # 0 is the best of the beams
rho: 1.5          # a copy is renoised to the time rho / (1 + rho)
eta: 0.3          # the step up the critics' slope after each round
completion: jump  # or diagonal: one Euler step
