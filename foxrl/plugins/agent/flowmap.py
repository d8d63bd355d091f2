from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from foxrl.learn.agent import Agent, Workbench
from foxrl.learn.flow.network import FlowNetwork
from foxrl.learn.flow.trainer import Apprentice
from foxrl.learn.network import Network
from foxrl.offline.dataset import Sources
from foxrl.plugins.agent.settings import FlowmapSettings


class Flowmap(FlowmapSettings, Agent):
    """Clones offline data into a flow map, and then improves that online, within a trust region."""

    def __post_init__(self) -> None:
        super().__post_init__()
        Agent.__init__(self)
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
