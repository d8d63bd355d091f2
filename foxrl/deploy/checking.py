"""Plays test episodes with a policy, and asks onnxruntime for each of the same decisions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.commands import NUMBERED
from foxrl.deploy.graph import Graph
from foxrl.learn.agent import Policy
from foxrl.seeds import HELD_OUT_KEY
from foxrl.sim.commands import packed
from foxrl.sim.rng import draws_of

_DECISIONS = 80_000
_SAME_POINT, _SAME_VALUE = 1e-3, 1e-5
_MOST_SEARCHES_APART = 0.002  # share of decisions; a search jumps when two candidates score nearly alike


class Agreement(NamedTuple):
    episodes: int
    decisions: int
    ties: int  # other actions, between which only rounding decides
    differences: int
    is_good: bool

    def __str__(self) -> str:
        same = self.decisions - self.ties - self.differences
        ties = f" {self.ties:,} are ties, which rounding decides." * bool(self.ties)
        return (
            f"In onnxruntime it takes the same action in {same:,} of {self.decisions:,} decisions, "
            f"over {self.episodes:,} test episodes.{ties}"
        )


def compare(
    model: bytes, graph: Graph, engine: Any, policy: Policy, starts_for: Callable[[int], NDArray[Any]]
) -> Agreement:
    """onnxruntime keeps its own memory through each episode, and sees the account that the policy made."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    samples = getattr(engine.selector, "samples", 1)
    starts, rollout_params = (
        starts_for(_DECISIONS // min(samples, 8)),
        policy.rollout_params._replace(key=HELD_OUT_KEY),
    )
    played, experience = engine.play(policy.network, starts, rollout_params, record=True)
    ties = differences = 0
    for episode, length in enumerate(played.lengths.tolist()):
        inputs = {name: blank.numpy().copy() for name, blank in graph.blank.items()}
        if "side" in inputs:
            inputs["side"][:] = played.accounts["side"][episode]
        states = _unscaled(graph, engine, starts[episode], experience.observations[episode, :length].numpy())
        for step, (state, action) in enumerate(
            zip(states, experience.actions[episode].numpy(), strict=False)
        ):
            if graph.is_flow:
                inputs["noise"] = draws_of(rollout_params.key, np.array([episode]), step, engine.draws, True)[
                    0, engine.actions :
                ]
            outputs = dict(zip(graph.outputs, session.run(None, inputs | {"state": state}), strict=True))
            inputs["memory"] = outputs["next_memory"]
            if graph.is_flow:
                differences += not np.abs(outputs["action"] - action).max() <= _SAME_POINT
            elif outputs["action"] != action:
                is_tie = np.isclose(
                    outputs["values"].max(), outputs["values"][action], _SAME_VALUE, _SAME_VALUE
                )
                ties, differences = ties + bool(is_tie), differences + (not is_tie)
            elif "order" in outputs:
                differences += packed(NUMBERED[outputs["order"][0]]) != int(played.sent[episode, step, 0])
    decisions = int(played.lengths.sum())
    return Agreement(
        len(starts),
        decisions,
        ties,
        differences,
        differences <= (samples > 1) * _MOST_SEARCHES_APART * decisions,
    )


def _unscaled(graph: Graph, engine: Any, start: int, observations: NDArray[Any]) -> NDArray[np.float64]:
    states = observations.astype(np.float64)
    if not hasattr(engine, "sim_config"):
        return np.asarray(states / engine.external.gain + engine.external.mean)
    for column, name in enumerate(engine.sim_config.scaler.names):
        states[:, column] = engine.sim_config.market.feature(name, slice(start, start + len(states)))
    return states
