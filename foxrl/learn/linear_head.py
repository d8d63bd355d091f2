import math

from torch import Tensor, nn


class LinearHead(nn.Module):
    """A linear map to `outputs` numbers an action. It starts from U(-c, c), c = gain sqrt(2/inputs)."""

    def __init__(self, inputs: int, actions: int, outputs: int, init_gain: float) -> None:
        super().__init__()
        self.actions = actions
        self.linear = nn.Linear(inputs, actions * outputs)
        bound = init_gain * math.sqrt(2 / inputs)
        nn.init.uniform_(self.linear.weight, -bound, bound)
        nn.init.zeros_(self.linear.bias)

    def forward(self, features: Tensor) -> Tensor:
        outputs: Tensor = self.linear(features).unflatten(-1, (self.actions, -1))
        return outputs
