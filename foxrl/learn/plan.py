"""Builds a config's plugins, and picks the engine that they and the machine allow."""

from collections.abc import Mapping
from copy import copy
from typing import Any, NamedTuple

from foxrl.config.choices import Choice
from foxrl.config.job import JobConfig
from foxrl.config.run import RunConfig
from foxrl.contracts.model import Controller, Selector
from foxrl.envs.market import MarketPlugins
from foxrl.errors import FoxrlError
from foxrl.learn.agent import LightningAgent
from foxrl.learn.engines.choice import choose_engine
from foxrl.learn.network import Network, declares
from foxrl.learn.own_agent import as_trained


class Plan:
    def __init__(self, config: RunConfig, on_market: MarketPlugins | None = None) -> None:
        """`on_market` may have been built already."""
        self.config, self.on_market = config, on_market or MarketPlugins.of(config)
        self._build_what_learns()
        task, actions = self.on_market.task, self.on_market.actions
        sizes = (1, 2) if config.is_external else (len(task.inputs(actions)), len(task.orders(actions)))
        # Built once here only so that its plugins can refuse their settings before a run begins.
        network = self.network(*sizes)
        built = self.plugins | {"encoder": network.encoder, "head": network.head}
        without_header = {
            slot: config.name_in(slot)
            for slot in built.keys() & config.choices.keys()
            if not declares(built[slot], "device_code")
        }
        self.engine, self.engine_reason = choose_engine(
            config.settings.compute.engine, without_header, config.is_external
        )

    @property
    def plugins(self) -> dict[str, object]:
        """By slot, for what any of them may declare."""
        learning = {"selector": self.selector, "controller": self.controller, "agent": self.agent}
        return self.on_market._asdict() | learning

    def with_seed(self, seed: int) -> "Plan":
        """The plugins that change as they train are its own."""
        plan = copy(self)
        plan.config = self.config.with_seed(seed)
        plan._build_what_learns()
        return plan

    def _build_what_learns(self) -> None:
        choices = self.config.choices
        self.selector: Selector = choices["selector"].build()
        self.controller: Controller = choices["controller"].build()
        self.agent: LightningAgent = as_trained(choices["agent"].build())

    def network(self, inputs: int, actions: int) -> Network:
        network: Network = self.agent.network(self._build, inputs, actions)
        if hasattr(self.selector, "noise_for"):
            network.noise = self.selector.noise_for(network.head)
        return network

    def acting(self, selector: str | None) -> tuple[str, Any]:
        """The engine and the selector: the run's own, or another with its defaults."""
        if selector is None:
            return self.engine, self.selector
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


class Member(NamedTuple):
    plan: Plan  # of a lone run with these settings and this seed
    varied: Mapping[str, Any]  # its values of the settings that differ between members


def members_of(job: JobConfig, on_market: MarketPlugins | None = None) -> list[Member]:
    plans = [(Plan(config, on_market), varied) for config, varied in job.variants]
    return [Member(plan.with_seed(seed), varied) for plan, varied in plans for seed in job.seeds]
