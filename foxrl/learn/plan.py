"""Builds a config's plugins, and picks the engine that they and the machine allow."""

from collections.abc import Mapping
from copy import copy
from typing import Any, NamedTuple

from foxrl.config.choices import Choice
from foxrl.config.job import JobConfig
from foxrl.config.run import RunConfig
from foxrl.errors import FoxrlError
from foxrl.learn.engines.choice import choose_engine
from foxrl.learn.network import Network, declares
from foxrl.learn.own_agent import as_trained
from foxrl.registry import WIRED


class Plan:
    def __init__(self, config: RunConfig, at_hand: Mapping[str, Any] | None = None) -> None:
        """`at_hand` are plugins that have been built already."""
        self.config, at_hand = config, at_hand or {}
        self.parts = {
            slot: at_hand[slot] if slot in at_hand else _built(choice)
            for slot, choice in config.choices.items()
            if slot not in WIRED
        }
        task, actions = self.parts["task"], self.parts["actions"]
        sizes = (1, 2) if config.is_external else (len(task.inputs(actions)), len(task.orders(actions)))
        # Built once here only so that its plugins can refuse their settings before a run begins.
        network = self.network(*sizes)
        built = self.parts | {"encoder": network.encoder, "head": network.head}
        without_header = {
            slot: config.name_in(slot) for slot in config.choices if not declares(built[slot], "device_code")
        }
        self.engine, self.engine_reason = choose_engine(
            config.settings.compute.engine, without_header, config.is_external
        )

    def with_seed(self, seed: int) -> "Plan":
        """The parts that change as they train are its own."""
        plan = copy(self)
        plan.config = self.config.with_seed(seed)
        plan.parts = self.parts | {
            slot: _built(self.config.choices[slot]) for slot in ("selector", "controller", "agent")
        }
        return plan

    def network(self, inputs: int, actions: int) -> Network:
        network: Network = self.parts["agent"].network(self._build, inputs, actions)
        if hasattr(self.parts["selector"], "noise_for"):
            network.noise = self.parts["selector"].noise_for(network.head)
        return network

    def acting(self, selector: str | None) -> tuple[str, Any]:
        """The engine and the selector: the run's own, or another with its defaults."""
        if selector is None:
            return self.engine, self.parts["selector"]
        other = Choice.of("selector", selector).build()
        return "step" if self.engine == "fused" and not declares(other, "device_code") else self.engine, other

    def _build(self, slot: str, **sizes: int) -> Any:
        choice = self.config.choices[slot]
        part = choice.build(**sizes)
        for size in ("width", "context") if slot == "encoder" else ():
            if not isinstance(getattr(part, size, None), int) or getattr(part, size) < 1:
                raise FoxrlError(
                    f"{choice}, from {choice.plugin.origin}, must set `{size}` to a positive integer."
                )
        return part


def _built(choice: Choice) -> Any:
    return as_trained(choice.build()) if choice.plugin.slot == "agent" else choice.build()


class Member(NamedTuple):
    plan: Plan  # of a lone run with these settings and this seed
    varied: Mapping[str, Any]  # its values of the settings that differ between members


def members_of(job: JobConfig, at_hand: Mapping[str, Any] | None = None) -> list[Member]:
    plans = [(Plan(config, at_hand), varied) for config, varied in job.variants]
    return [Member(plan.with_seed(seed), varied) for plan, varied in plans for seed in job.seeds]
