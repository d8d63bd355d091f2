"""One decision of a policy, from unscaled inputs to its order, as a function of plain vectors."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from foxrl.deploy.commands_graph import CommandsGraph
from foxrl.learn.agent import Policy
from foxrl.learn.flow.network import FlowNetwork
from foxrl.market.scaler import CLIP, Scaler
from foxrl.sim.config import SimConfig


class Graph(nn.Module):
    """docs/onnx.md describes its inputs and outputs. Without a `sim_config` there is no market."""

    mean: Tensor
    gain: Tensor
    limit: Tensor
    has_direction: Tensor

    def __init__(
        self,
        policy: Policy,
        selector: Any,
        scaler: Mapping[str, Any],
        actions: int,
        sim_config: SimConfig | None,
    ) -> None:
        super().__init__()
        network = self.network = policy.network.eval().requires_grad_(False)
        self._selector = selector
        self.lots = sim_config.lots_an_order(policy.attenuation) if sim_config else 0
        self.legs = sim_config.shape.legs if sim_config else 0
        self.is_flow = isinstance(network, FlowNetwork)
        if isinstance(network, FlowNetwork):
            network.always_plans = True
        of_account = network.inputs - len(scaler["names"])  # these come scaled
        constants = {
            "mean": torch.tensor([*scaler["mean"], *[0] * of_account], dtype=torch.float64),
            "gain": torch.tensor([*scaler["gain"], *[1] * of_account], dtype=torch.float64),
            "limit": torch.tensor(
                [CLIP if sim_config else torch.inf] * len(scaler["names"]) + [torch.inf] * of_account
            ),
            "has_direction": torch.tensor(Scaler(**scaler).is_mirrored + [False] * of_account),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant)

        self._actions, self._fresh = actions, network.start(1, torch.device("cpu"))
        # Some runtimes refuse an empty tensor, so the memory has a spare place.
        self.blank = {
            "state": torch.zeros(network.inputs, dtype=torch.float64),
            "memory": torch.zeros(sum(part.numel() for part in self._fresh) + 1),
        }
        if sim_config and sim_config.mandate.opening_lots:
            self.blank["side"] = torch.ones(1)
        if self.is_flow:
            self.blank["noise"] = torch.zeros(network.draws(selector, actions) - actions)
        self.outputs = ["action", "next_memory", *["values"] * (not self.is_flow)]
        self.to_commands = sim_config and CommandsGraph(sim_config, self.lots, policy.threshold)
        self.optional = self.to_commands.optional if self.to_commands else {}
        if self.to_commands:
            self.outputs += ["commands", *["next_carried"] * self.to_commands.carries]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip(self.blank | self.optional, inputs, strict=True))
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
        if self.to_commands:
            results |= self.to_commands(results["action"], given)
        return tuple(results[name] for name in self.outputs)
