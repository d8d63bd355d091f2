sigma: 0.5  # the noise on a weight starts at this over the root of the layer's inputs
