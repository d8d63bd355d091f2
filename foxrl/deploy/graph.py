"""One decision of a policy, from unscaled inputs to its order, as a function of plain vectors."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from foxrl.learn.agent import Policy
from foxrl.learn.flow.network import FlowNetwork
from foxrl.market.scaler import CLIP, NEUTRAL
from foxrl.sim.config import Environment
from foxrl.sim.orders import Order, side_of


class Graph(nn.Module):
    """docs/handover.md describes its inputs and outputs. Without an `environment` there is no market."""

    mean: Tensor
    gain: Tensor
    limit: Tensor
    has_direction: Tensor
    orders: Tensor
    sides: Tensor

    def __init__(
        self,
        policy: Policy,
        selector: Any,
        scaler: Mapping[str, Any],
        actions: int,
        environment: Environment | None,
    ) -> None:
        super().__init__()
        network = self.network = policy.network.eval().requires_grad_(False)
        self._selector, self._threshold, self._environment = selector, policy.threshold, environment
        self.lots = environment.lots_an_order(policy.attenuation) if environment else 0
        self.is_flow = isinstance(network, FlowNetwork)
        if isinstance(network, FlowNetwork):
            network.always_plans = True
        own = network.inputs - len(scaler["names"])  # the account's, which come scaled
        constants = {
            "mean": torch.tensor([*scaler["mean"], *[0] * own], dtype=torch.float64),
            "gain": torch.tensor([*scaler["gain"], *[1] * own], dtype=torch.float64),
            "limit": torch.tensor(
                [CLIP if environment else torch.inf] * len(scaler["names"]) + [torch.inf] * own
            ),
            "has_direction": torch.tensor([name in NEUTRAL for name in scaler["names"]] + [False] * own),
            "orders": torch.tensor(environment.orders if environment else [0]),
            "sides": torch.tensor(list(map(side_of, Order))),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant)

        self._actions, self._fresh = actions, network.start(1, torch.device("cpu"))
        # Some runtimes refuse an empty tensor, so the memory has a spare place.
        self.blank = {
            "state": torch.zeros(network.inputs, dtype=torch.float64),
            "memory": torch.zeros(sum(part.numel() for part in self._fresh) + 1),
        }
        if environment and environment.executes:
            self.blank["side"] = torch.ones(1)
        if self.is_flow:
            self.blank["noise"] = torch.zeros(network.draws(selector, actions) - actions)
        self.outputs = ["action", "next_memory", *["values"] * (not self.is_flow)]
        self.outputs += ["order"] * bool(environment and not self.is_flow)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip(self.blank, inputs, strict=True))
        scaled = ((given["state"] - self.mean) * self.gain).float().minimum(self.limit).maximum(-self.limit)
        if "side" in given:
            scaled = torch.where(self.has_direction, scaled * given["side"], scaled)
        *parts, spare = given["memory"].split([*(part.numel() for part in self._fresh), 1])
        memory = tuple(
            part.view(like.shape).to(like.dtype) for part, like in zip(parts, self._fresh, strict=True)
        )
        if self.is_flow:
            draws = nn.functional.pad(given["noise"], (self._actions, 0))[None]
            actions, _, memory = self.network.act(scaled[None], memory, self._selector, draws, None)
            results = {"action": actions[0]}
        else:
            outputs, memory = self.network.step(scaled[None], memory)
            values = self.network.head.values(outputs)
            results = {"action": values.argmax(1), "values": values[0]}
        results["next_memory"] = torch.cat(
            [*(part.flatten().float() for part in memory if part.numel()), spare + 0]
        )
        if "order" in self.outputs:
            results["order"] = self._gated(self.orders[results["action"]], given["state"])
        return tuple(results[name] for name in self.outputs)

    def _gated(self, order: Tensor, state: Tensor) -> Tensor:
        """Reference: `gate` in sim/core/episode.h."""
        environment = self._environment
        assert environment is not None
        if environment.executes or not environment.market.has_alpha:
            return order
        confidence, share = (
            state[environment.inputs.index(name)] for name in ("alpha_confidence", "position")
        )
        position, side = (share * environment.max_position).round().long(), self.sides[order]
        lowers_risk = (side == 0) | ((position + side * self.lots).abs() < position.abs())
        return torch.where((confidence.float() >= self._threshold) | lowers_risk, order, Order.WAIT.value)
