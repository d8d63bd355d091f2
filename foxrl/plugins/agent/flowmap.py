from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from foxrl.learn.agent import LightningAgent, MemberContext
from foxrl.learn.flow.network import FlowNetwork
from foxrl.learn.flow.trainer import FlowTrainer
from foxrl.learn.network import Network
from foxrl.offline.dataset import OfflineSources
from foxrl.plugins.agent.settings import FlowmapSettings


class Flowmap(FlowmapSettings, LightningAgent):
    """Clones offline data into a flow map, and then improves that online, within a trust region."""

    def __post_init__(self) -> None:
        super().__post_init__()
        LightningAgent.__init__(self)
        self.sources = OfflineSources(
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

    def prepare(self, contexts: Sequence[MemberContext]) -> None:
        self.contexts, self.flow_trainers = contexts, [FlowTrainer(ctx, ctx.agent) for ctx in contexts]
        self.learner = self.flow_trainers[0].learner.name
        self.intervals = [
            range(index, index + 1) for index in range(self.offline_rounds + self.online_rounds)
        ]

    def training_step(self, interval: int) -> None:
        for ctx, flow_trainer in zip(self.contexts, self.flow_trainers, strict=True):
            if not ctx.has_ended:
                ctx.metrics.append(flow_trainer.round(interval))
                has_validated = "validation/mean" in ctx.metrics[-1]
                ctx.has_ended = (has_validated and ctx.must_end) or interval + 1 == len(self.intervals)
        self.trainer.should_stop = all(ctx.has_ended for ctx in self.contexts)

    def state(self) -> list[dict[str, Any]]:
        return [flow_trainer.state() for flow_trainer in self.flow_trainers]

    def restore(self, state: Any) -> None:
        for flow_trainer, saved in zip(self.flow_trainers, state, strict=True):
            flow_trainer.restore(saved)

    def summary_of(self, member: int) -> dict[str, Any]:
        return self.flow_trainers[member].summary()
