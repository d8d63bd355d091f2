"""A policy that goes from noise to an action in one pass."""

import os
from itertools import pairwise
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from foxrl.contracts.device import DeviceCode
from foxrl.errors import FoxrlError
from foxrl.kernels import SOURCES
from foxrl.kernels.sources import dense_weights
from foxrl.learn.stored import read_tensors, write_tensors

FORMAT = 1
_SLOWEST_FREQUENCY = 1e-4

Time = Tensor | float


class FlowActor(nn.Module):
    """States are [..., states] and points [..., actions]. A time is a number, or [..., 1].

    With `frequencies`, each time is also embedded in that many cosines and sines. Without a `seed`, the
    weights come from torch's global generator.
    """

    def __init__(
        self,
        states: int,
        actions: int,
        width: int = 64,
        layers: int = 2,
        frequencies: int = 0,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if min(states, actions, width, layers) < 1 or frequencies < 0:
            raise FoxrlError("An actor's states, actions, width and layers must each be at least 1.")
        self.states, self.actions = states, actions
        self._shape = {"width": width, "layers": layers, "frequencies": frequencies}
        self.frequencies: Tensor
        self.register_buffer(
            "frequencies", _SLOWEST_FREQUENCY ** torch.linspace(0, 1, frequencies), persistent=False
        )
        sizes = [states + actions + 2 + 4 * frequencies, *[width] * layers, actions]
        self.layers = nn.ModuleList(nn.utils.skip_init(nn.Linear, *ends) for ends in pairwise(sizes))
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        for weight, bias in map(nn.Module.parameters, self.layers):
            nn.init.xavier_uniform_(weight, generator=generator)
            nn.init.zeros_(bias)

    def velocity(self, state: Tensor, x: Tensor, r: Time, t: Time) -> Tensor:
        """The average one, on the way from `x` at time `r` to time `t`."""
        self._check(state, x)
        start, end = (torch.as_tensor(time, dtype=x.dtype, device=x.device) for time in (r, t))
        if any(time.ndim and time.shape[-1] != 1 for time in (start, end)):
            raise FoxrlError("A time is a number, or a tensor whose last dimension is 1.")
        if (start > end).any():
            raise FoxrlError(
                "A flow runs from noise at time 0 to an action at time 1, so r > t is not possible."
            )
        if not ((start >= 0) & (end <= 1)).all():
            raise FoxrlError("The times r and t must lie between 0 and 1.")
        return self.forward(state, x, start, end)

    def jump(self, state: Tensor, x: Tensor, r: Time, t: Time) -> Tensor:
        """Where `x` at time `r` is at time `t`. It is not clipped."""
        return x + self.velocity(state, x, r, t) * (t - r)

    def one_step(
        self, state: Tensor, noise: Tensor | None = None, generator: torch.Generator | None = None
    ) -> Tensor:
        return self.sample(state, 1, noise, generator)

    def sample(
        self, state: Tensor, steps: int, noise: Tensor | None = None, generator: torch.Generator | None = None
    ) -> Tensor:
        """An action in [-1, 1], by jumps of equal length. Without `noise`, it is drawn."""
        if steps < 1:
            raise FoxrlError(f"Sampling takes at least one step, not {steps}.")
        x = (
            state.new_empty(*state.shape[:-1], self.actions).normal_(generator=generator)
            if noise is None
            else noise
        )
        for step in range(steps):
            x = self.jump(state, x, step / steps, (step + 1) / steps)
        return x.clamp(-1, 1)

    def save(self, path: str | os.PathLike[str]) -> None:
        shape = {"states": self.states, "actions": self.actions} | self._shape
        write_tensors(Path(path), {"format": FORMAT, "actor": shape, "state_dict": self.state_dict()})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        stored = read_tensors(Path(path), FORMAT, "saved actor", "actor")
        actor = cls(**stored["actor"], seed=0)
        actor.load_state_dict(stored["state_dict"], assign=True)
        return actor

    def forward(self, state: Tensor, x: Tensor, r: Time, t: Time) -> Tensor:
        """`velocity` without its checks, which would wait for the GPU."""
        hidden = torch.cat(
            [state.expand(*x.shape[:-1], -1), x, *self._embedded(x, r), *self._embedded(x, t)], -1
        )
        *inner, last = self.layers
        for layer in inner:
            hidden = gelu(layer(hidden))
        velocity: Tensor = last(hidden)
        return velocity

    def _embedded(self, x: Tensor, time: Time) -> tuple[Tensor, ...]:
        shape = (*x.shape[:-1], 1)
        column = time.expand(shape) if isinstance(time, Tensor) else x.new_full(shape, time)
        if not len(self.frequencies):
            return (column,)
        angles = column * self.frequencies
        return column, angles.cos(), angles.sin()

    def _check(self, state: Tensor, x: Tensor) -> None:
        if state.shape[-1:] != (self.states,) or x.shape[-1:] != (self.actions,):
            raise FoxrlError(
                f"This actor takes states of {self.states} numbers and points of {self.actions}, "
                f"and these have the shapes {list(state.shape)} and {list(x.shape)}."
            )

    def device_code(self) -> DeviceCode:
        (weight, bias), *later = map(nn.Module.parameters, self.layers)
        varying = self.states + self.actions
        times = torch.cat([*self._embedded(bias, 0.0), *self._embedded(bias, 1.0)])
        return DeviceCode(
            SOURCES / "head/flow.cuh",
            f"Flow<{self.states}, {self.actions}, {self._shape['width']}, {self._shape['layers']}>",
            [
                dense_weights(weight[:, :varying], bias + weight[:, varying:] @ times),
                *(dense_weights(*layer) for layer in later),
            ],
        )
