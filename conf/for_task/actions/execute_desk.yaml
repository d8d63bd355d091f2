learn_from: best
