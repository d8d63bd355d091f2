env: CartPole-v1  # an id for gymnasium.make, or module:id
kwargs: {}        # for it, as in +task.kwargs.is_slippery=false
