"""`agent.dataset` on a market: a file of transitions, or a DQN's run. Neither may know the held-out rows."""

import logging
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.backtest.leakage import check_inputs, has_seen
from foxrl.contracts.commands import Command
from foxrl.doubts import Doubt
from foxrl.errors import FoxrlError
from foxrl.learn.checkpoint import Stored, find_checkpoint, plan_on_cpu, policies_in
from foxrl.learn.network import Memory
from foxrl.learn.plan import Plan
from foxrl.market.features.computing import with_features
from foxrl.market.records import utc
from foxrl.market.scaler import CLIP, Scaler
from foxrl.market.splits import Span
from foxrl.offline.dataset import Recorder
from foxrl.offline.demonstrations import record_on_market
from foxrl.offline.transition_files import Layout, read_transitions
from foxrl.offline.transitions import Transitions
from foxrl.sim.commands import command_table
from foxrl.sim.config import POINT_WIDTH, SimConfig
from foxrl.sim.simulator import VectorSimulator

log = logging.getLogger(__name__)


def open_dataset(
    task: str, sim_config: SimConfig, spans: dict[str, Span], doubts: list[Doubt], path: Path
) -> Transitions | Recorder:
    if not path.is_dir() and path.suffix != ".ckpt":
        return _from_file(path, sim_config, spans, doubts)
    trained = find_checkpoint(path)
    plan = plan_on_cpu(trained)
    if (
        plan.config.name_in("task") != task
        or trained["actions"] != len(trained["orders"])
        or "instruments" in trained
    ):
        raise FoxrlError(
            f"agent.dataset: {path} should be a run of agent=dqn with task={task}, on one instrument."
        )
    is_numbered = all(isinstance(order, int) for order in trained["orders"])
    if not is_numbered and plan.config.name_in("actions") != "quotes":
        raise FoxrlError(
            f"agent.dataset: the policy of {path} has commands that the adapter cannot send. Train it with "
            "actions=full."
        )
    check_inputs(sim_config.market, trained)
    of_account = trained["inputs"][len(trained["scaler"]["names"]) :]
    if missing := [name for name in of_account if name not in sim_config.inputs]:
        raise FoxrlError(
            f"agent.dataset: the policy of {path} takes {missing[0]}. Match its actions and features.without."
        )
    if has_seen(sim_config.market, trained["seen"], spans["test"].rows):
        raise FoxrlError(
            f"agent.dataset: the policy of {path} was trained or chosen on this run's test span, so its "
            "clone's result would flatter. Train it on earlier data, or with this run's data and shares."
        )
    return partial(record_on_market, sim_config, _Dqn(sim_config, trained, plan))


def _from_file(path: Path, sim_config: SimConfig, spans: dict[str, Span], doubts: list[Doubt]) -> Transitions:
    def as_given(observations: NDArray[Any]) -> NDArray[np.float32]:
        if np.abs(observations).max() > CLIP:
            raise FoxrlError(
                f"{path}: on a market, observations are the scaled state of foxrl/Market-v1, "
                f"within ±{CLIP:g}, and these reach {np.abs(observations).max():g}."
            )
        return observations.astype(np.float32)

    layout = Layout(len(sim_config.inputs), np.full(POINT_WIDTH, -1.0), np.full(POINT_WIDTH, 1.0), as_given)
    transitions, time_ns = read_transitions(path, layout)
    held_out_ns = sim_config.market.row_ns[spans["validation"].rows.start]
    if time_ns is None:
        cause = f"{path} has no time_ns, so foxrl cannot tell whether it reaches into the held-out spans."
        doubts.append(Doubt("not_held_out", f"{cause} Add that column.").logged())
    elif time_ns.max() >= held_out_ns:
        raise FoxrlError(
            f"{path} runs to {utc(time_ns.max())}, and the held-out spans begin at {utc(held_out_ns)}, "
            "so the result would flatter. Keep only the transitions before then."
        )
    return transitions


class _Dqn:
    """A demonstrator. It sees the same market and account, through its own features and scale."""

    def __init__(self, sim_config: SimConfig, trained: Stored, plan: Plan) -> None:
        self._policy, _ = policies_in(trained, plan)
        # As stored, since a task leaves some of its actions out.
        orders = [row if isinstance(row, int) else list(starmap(Command, row)) for row in trained["orders"]]
        self._orders, self._scaler = command_table(orders), Scaler(**trained["scaler"])
        self._market = with_features(sim_config.market, plan.config.settings.signals.features.use)
        self._of_account = [
            sim_config.inputs.index(name) for name in trained["inputs"][len(self._scaler.names) :]
        ]
        self._memory: Memory = ()

    @torch.no_grad()
    def __call__(self, simulator: VectorSimulator, rows: NDArray[Any]) -> NDArray[Any]:
        network, of_market = self._policy.network, self._scaler.apply(self._market, rows)
        of_market[np.outer(simulator.accounts["side"] < 0, self._scaler.is_mirrored)] *= -1
        seen = np.hstack([of_market, simulator.observations[:, self._of_account]], dtype=np.float32)
        if simulator.accounts["step"][0] == 0:
            self._memory = network.start(len(rows), torch.device("cpu"))
        outputs, self._memory = network.step(torch.from_numpy(seen), self._memory)
        actions = network.head.values(outputs).argmax(-1).numpy()
        return simulator.points_for(self._orders[actions], self._policy.rollout_params)
