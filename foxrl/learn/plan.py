"""Checks a composed config, as far as that can be done before any data loads."""

import logging
from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from foxrl import registry
from foxrl.config.choices import Choice, choose
from foxrl.config.compatibility import _provided_by, refuse_unmet_needs
from foxrl.config.schema import RunSettings
from foxrl.contracts.data import is_continuous
from foxrl.errors import FoxrlError
from foxrl.learn.engines.choice import choose_engine
from foxrl.learn.network import Network, declares
from foxrl.registry import SLOTS, WIRED

log = logging.getLogger(__name__)

_MARKET_SETTINGS = {
    *("loader", "fill", "actions", "alpha", "features", "fee_ticks", "latency_us"),
    *("validation_share", "test_share", "stress_episodes"),
}


class Plan:
    """`config` is plain data: the composed config, and under "plugins" the name chosen for each slot."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = config
        self.settings = RunSettings.of(config)
        agent = choose(config, "agent")
        lacking = agent.declared("lacks")
        for slot in sorted(lacking):
            if name := config["plugins"][slot]:
                raise FoxrlError(f"{agent} has no {slot}, so it cannot take {slot}={name}. Leave that out.")
        self.choices = {slot: choose(config, slot) for slot in SLOTS if slot not in lacking}
        refuse_unmet_needs(list(self.choices.values()))

        self.parts = {slot: choice.build() for slot, choice in self.choices.items() if slot not in WIRED}
        self.is_foreign = "its own environment" in self._provided()
        if self.is_foreign and self.settings.folds:
            raise FoxrlError(f"{self.choices['task']} has no days to walk through. Leave out folds.")
        task, actions = self.parts["task"], self.parts["actions"]
        self.is_continuous = is_continuous(actions)
        sizes = (1, 2) if self.is_foreign else (len(task.inputs(actions)), len(task.orders(actions)))
        # Built once here only so that its plugins can refuse their settings early.
        network = self.network(*sizes)
        built = self.parts | {"encoder": network.encoder, "head": network.head}
        without_header = {
            slot: config["plugins"][slot] for slot, part in built.items() if not declares(part, "device_code")
        }
        self.engine, self.engine_reason = choose_engine(self.settings.engine, without_header, self.is_foreign)

    def with_seed(self, seed: int) -> "Plan":
        """The parts that change as they train are its own."""
        plan = copy(self)
        plan.config, plan.settings = {**self.config, "seed": seed}, replace(self.settings, seed=seed)
        plan.parts = self.parts | {
            slot: self.choices[slot].build() for slot in ("selector", "controller", "agent")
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
        other = Choice("selector", selector, registry.find("selector", selector).defaults()).build()
        return "step" if self.engine == "fused" and not declares(other, "device_code") else self.engine, other

    def _build(self, slot: str, **sizes: int) -> Any:
        choice = self.choices[slot]
        part = choice.build(**sizes)
        for size in ("width", "context") if slot == "encoder" else ():
            if not isinstance(getattr(part, size, None), int) or getattr(part, size) < 1:
                raise FoxrlError(
                    f"{choice}, from {choice.plugin.origin}, must set `{size}` to a positive integer."
                )
        return part

    def _provided(self) -> set[str]:
        return _provided_by(self.choices.values())

    def check_overrides(self, overridden: Collection[str], also_provided: Collection[str]) -> None:
        """`overridden` holds the keys that the user typed."""
        for key, way_out in self.parts["agent"].not_for.items():
            if key in overridden:
                raise FoxrlError(f"{key} does not go with {self.choices['agent']}. {way_out}")
        provided = self._provided() | set(also_provided)
        typed_slots = {key.partition(".")[0] for key in overridden}
        unused = _MARKET_SETTINGS | ({"horizon"} if "its own time limit" in provided else set())
        for key in sorted(typed_slots & unused) if self.is_foreign else ():
            log.warning("%s has no effect with %s.", key, self.choices["task"])
        for key in sorted(typed_slots & {"validation_share", "test_share"}) if self.settings.folds else ():
            log.warning("%s has no effect with folds. Set fold_days instead.", key)
        if "precision" in typed_slots and (self.engine != "fused" or self.is_continuous):
            cause = self.choices["agent"] if self.is_continuous else f"engine={self.engine}"
            log.warning("precision has no effect with %s, which computes in float32.", cause)
        for slot, choice in self.choices.items():
            acts_on = choice.declared("acts_on")
            if slot in typed_slots and acts_on and not acts_on & provided:
                log.warning(
                    "%s and its settings have no effect without %s.", choice, " or ".join(sorted(acts_on))
                )
