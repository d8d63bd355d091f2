"""`encoder=gru` for foxrl."""

from torch import Tensor, nn


class Gru(nn.Module):
    """It reads the last `context` states afresh for each output, so replay and acting see the same past."""

    def __init__(self, inputs: int, width: int, context: int) -> None:
        super().__init__()
        self.width, self.context = width, context
        self.cell = nn.GRUCell(inputs, width)

    def forward(self, observations: Tensor) -> Tensor:
        """[batch, time, inputs] to [batch, time, width]."""
        batch, length, _ = observations.shape
        padded = nn.functional.pad(observations, (0, 0, self.context - 1, 0))
        hidden = None
        for lag in range(self.context):
            hidden = self.cell(padded[:, lag : lag + length].flatten(0, 1), hidden)
        return hidden.unflatten(0, (batch, length))

    def start(self, batch: int) -> tuple[Tensor]:
        return (self.cell.weight_ih.new_zeros(batch, self.context, self.cell.input_size),)

    def step(self, observation: Tensor, memory: tuple[Tensor]) -> tuple[Tensor, tuple[Tensor]]:
        """Optional: a faster way to act, which computes only the newest output."""
        window, hidden = memory[0].roll(-1, 1), None
        window[:, -1] = observation
        for row in window.unbind(1):
            hidden = self.cell(row, hidden)
        return hidden, (window,)
