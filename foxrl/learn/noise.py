"""Factorised noise on a head's linear layers, of a size that is learnt (Fortunato et al. 2018)."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from foxrl.errors import FoxrlError
from foxrl.sim.rng import draws_of

_STARTS = 1 << 16


class HeadNoise(nn.Module):
    """W = mu + sigma f(v) f(u)ᵀ, where the head holds mu. `sigma` has the head's shape, and so packs alike.

    A sample of all factors is a stretch of one long table, so one uniform draw names it on any engine.
    """

    table: Tensor

    def __init__(self, head: nn.Module, start: float) -> None:
        super().__init__()
        self.sigma: Any = deepcopy(head)
        self._layers = [name for name, module in head.named_modules() if isinstance(module, nn.Linear)]
        if not self._layers:
            raise FoxrlError("selector=noisy needs a head with a torch.nn.Linear. Choose another selector.")
        for weight in self.sigma.parameters():
            nn.init.zeros_(weight)
        self.factors = 1
        for name in self._layers:
            outputs, inputs = head.get_submodule(name).get_parameter("weight").shape
            for weight in self.sigma.get_submodule(name).parameters():
                nn.init.constant_(weight, start * inputs**-0.5)
            self.factors += inputs + outputs
        normals = torch.from_numpy(draws_of(0, np.arange(_STARTS + self.factors), 0, 1, True)[:, 0])
        self.register_buffer("table", normals.sign() * normals.abs().sqrt(), persistent=False)

    def forward(self, head: nn.Module, features: Tensor, draw: Tensor) -> Tensor:
        places = torch.arange(self.factors, device=features.device)
        factors = self.table[(draw * _STARTS).long() + places].where(places > 0, 1)
        noisy = {
            name: head.get_parameter(name) + self.sigma.get_parameter(name) * left * right
            for name, (left, right) in self._dealt(factors).items()
        }
        outputs: Tensor = functional_call(head, noisy, features)
        return outputs

    @torch.no_grad()
    def places(self) -> list[Any]:
        """Two heads whose weights are the places of their left and of their right factors."""
        heads = [deepcopy(self.sigma), deepcopy(self.sigma)]
        for side, head in enumerate(heads):
            for weight in head.parameters():
                weight.zero_()
            for name, sides in self._dealt(torch.arange(self.factors)).items():
                head.get_parameter(name).copy_(sides[side])
        return heads

    def _dealt(self, factors: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
        dealt, first = {}, 1
        for name in self._layers:
            layer, prefix = self.sigma.get_submodule(name), f"{name}." * bool(name)
            outputs, inputs = layer.weight.shape
            u, v = factors[first : first + inputs], factors[first + inputs :][:outputs]
            dealt[f"{prefix}weight"], first = (v[:, None], u), first + inputs + outputs
            if layer.bias is not None:
                dealt[f"{prefix}bias"] = v, factors[0]
        return dealt
