from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from foxrl.learn.agent import MemberByMember, MemberContext
from foxrl.learn.flow.network import FlowNetwork
from foxrl.learn.flow.trainer import FlowTrainer
from foxrl.learn.network import Network
from foxrl.offline.dataset import OfflineSources
from foxrl.plugins.agent.settings import FlowmapSettings


class Flowmap(FlowmapSettings, MemberByMember):
    """Clones offline data into a flow map, and then improves that online, within a trust region."""

    def __post_init__(self) -> None:
        super().__post_init__()
        MemberByMember.__init__(self)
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
        self.members = [FlowTrainer(ctx, ctx.agent) for ctx in contexts]
        self.learner = self.members[0].learner.name
        self.intervals = [
            range(index, index + 1) for index in range(self.offline_rounds + self.online_rounds)
        ]
