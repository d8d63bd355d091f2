from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt

from foxrl.config.validate import Text
from foxrl.errors import FoxrlError
from foxrl.learn.agent import Agent, Workbench
from foxrl.learn.flow.network import FlowNetwork
from foxrl.learn.flow.trainer import Apprentice, FlowSettings
from foxrl.learn.network import Network
from foxrl.offline.dataset import Sources

_Names = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


@dataclass(eq=False, repr=False)
class Flowmap(Agent, FlowSettings):
    """Clones offline data into a flow map, and then improves that online, within a trust region."""

    dataset: Text | None
    demonstrators: _Names | None
    demonstrations: PositiveInt
    demonstration_noise: NonNegativeFloat
    width: Annotated[int, Field(ge=1, le=4096)]
    layers: Annotated[int, Field(ge=1, le=16)]
    time_frequencies: Annotated[int, Field(ge=0, le=256)]
    chunk: Annotated[int, Field(ge=1, le=64)]
    explore_with: Literal["one_step", "selector"]

    provides = frozenset({"a flow map"})
    needs = frozenset({"continuous actions", "a flow-map selector", "ungated orders"})
    lacks = frozenset({"head"})
    selects_in_tests = True
    not_for: ClassVar = {"task.learn_from": "Choose what it clones with agent.demonstrators."}
    per_member = frozenset(
        {
            *("gamma", "lr", "final_lr_share", "tau", "reward_scale", "exploration_noise"),
            *("eta", "adaptive_eta", "beta", "online_cloning", "loss"),
        }
    )

    def __post_init__(self) -> None:
        Agent.__init__(self)
        if self.demonstrators == [] and not self.dataset:
            raise FoxrlError(
                "agent.demonstrators=[] leaves nothing to clone. Name one, or give agent.dataset."
            )
        warmup, anneal_end = self.curriculum
        if warmup >= self.offline_updates:
            raise FoxrlError(
                f"agent.warmup={warmup} outlasts agent.offline_updates={self.offline_updates}, so the actor "
                "would never learn to jump. Lower it."
            )
        if anneal_end < warmup:
            raise FoxrlError(f"agent.anneal_end={anneal_end} comes before agent.warmup={warmup}. Raise it.")
        self.automatic_optimization = False
        self.sources = Sources(
            self.dataset, self.demonstrators, self.demonstrations, self.demonstration_noise
        )

    def network(self, build: Callable[..., Any], inputs: int, actions: int) -> Network:
        return FlowNetwork(
            partial(build, "encoder", inputs=inputs),
            inputs,
            actions,
            self.chunk,
            self.width,
            self.layers,
            self.time_frequencies,
            self.explore_with == "selector",
        )

    def variants(self, network: Any) -> dict[str, tuple[Network, str]]:
        selectors = ("one_step", "best_of_n", "qgbs")
        return {"cloned": (network.as_cloned(), "one_step")} | {name: (network, name) for name in selectors}

    def prepare(self, benches: Sequence[Workbench]) -> None:
        self.benches, self.apprentices = benches, [Apprentice(bench, bench.agent) for bench in benches]
        self.learner = self.apprentices[0].learner.name
        self.periods = [range(index, index + 1) for index in range(self.offline_rounds + self.online_rounds)]

    def training_step(self, period: int) -> None:
        for bench, apprentice in zip(self.benches, self.apprentices, strict=True):
            if not bench.has_ended:
                bench.metrics.append(apprentice.round(period))
                bench.has_ended = bench.validation.good_enough or period + 1 == len(self.periods)
        self.trainer.should_stop = all(bench.has_ended for bench in self.benches)

    def state(self) -> list[dict[str, Any]]:
        return [apprentice.state() for apprentice in self.apprentices]

    def restore(self, state: Any) -> None:
        for apprentice, own in zip(self.apprentices, state, strict=True):
            apprentice.restore(own)

    def summary_of(self, member: int) -> dict[str, Any]:
        return self.apprentices[member].summary()
