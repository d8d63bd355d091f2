"""Plays test episodes with a policy, and asks onnxruntime for each of the same decisions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.deploy.commands_graph import COLUMNS
from foxrl.deploy.graph import Graph
from foxrl.learn.agent import Policy
from foxrl.seeds import HELD_OUT_KEY
from foxrl.sim.commands import KINDS, unpacked
from foxrl.sim.config import SimConfig
from foxrl.sim.core.library import DECLARED
from foxrl.sim.rng import draws_of
from foxrl.sim.simulator import VectorSimulator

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
    actions, steps = experience.actions.numpy(), experience.actions.shape[:2]
    chosen, commands = actions.copy(), np.zeros((*steps, graph.legs, len(COLUMNS)), np.int64)
    carried = np.zeros(steps, np.float32)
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
            chosen[episode, step] = outputs["action"].reshape(action.shape)
            commands[episode, step] = outputs.get("commands", 0)
            carried[episode, step] = outputs.get("next_carried", [0])[0]
            if graph.is_flow:
                differences += not np.abs(outputs["action"] - action).max() <= _SAME_POINT
            elif outputs["action"] != action:
                is_tie = np.isclose(
                    outputs["values"].max(), outputs["values"][action], _SAME_VALUE, _SAME_VALUE
                )
                ties, differences = ties + bool(is_tie), differences + (not is_tie)
    decisions, wrong_commands = int(played.lengths.sum()), 0
    for window in engine.sim_config.data_loader.windows(starts) if graph.to_commands else ():
        some = slice(window.first_episode, window.first_episode + len(window.accounts))
        simulator = VectorSimulator(engine.sim_config, window, rollout_params)
        for step in range(steps[1]):
            differs = _differ(
                engine.sim_config, simulator, chosen[some, step], commands[some, step], carried[some, step]
            )
            wrong_commands += int(differs[step < played.lengths[some]].sum())
            simulator.act(actions[some, step])
    return Agreement(
        len(starts),
        decisions,
        ties,
        differences + wrong_commands,
        differences <= (samples > 1) * _MOST_SEARCHES_APART * decisions and not wrong_commands,
    )


def _differ(
    sim_config: SimConfig,
    simulator: VectorSimulator,
    chosen: NDArray[Any],
    found: NDArray[Any],
    carried: NDArray[Any],
) -> NDArray[np.bool_]:
    """For each episode, whether the graph's commands are other than the simulator's for the same choice."""
    accounts, earlier = simulator.accounts, simulator.accounts["carried"].copy()
    commands = simulator.commands_for(chosen) if sim_config.continuous else sim_config.commands[chosen]
    is_carried = np.isclose(accounts["carried"], carried, atol=1e-6)
    accounts["carried"], instructions = earlier, np.zeros(commands.shape, DECLARED.struct("Instruction"))
    simulator.call("preview_action", commands, instructions)
    prices = (term * (instructions["kind"] == KINDS["limit"]) for term in unpacked(commands)[4:])
    expected = np.stack([*(instructions[name] for name in COLUMNS[:3]), *prices], -1)
    # The state shows neither the lots of another leg's order, nor what a cap leaves of one in flight.
    others_work = (accounts["orders"]["side"] != 0).any(1) | (accounts["orders_in_flight"] > 0)
    is_crowded = (others_work & (commands.shape[1] > 1))[:, None] & (expected[..., 0] != KINDS["keep"])
    is_crowded &= expected[..., 2] < found[..., 2]
    is_unknown = (sim_config.mandate.max_participation < 1) & (accounts["orders_in_flight"] > 0)
    differs: NDArray[np.bool_] = (
        ((found != expected).any(2) & ~is_crowded).any(1) & ~is_unknown
    ) | ~is_carried
    return differs


def _unscaled(graph: Graph, engine: Any, start: int, observations: NDArray[Any]) -> NDArray[np.float64]:
    states = observations.astype(np.float64)
    if not hasattr(engine, "sim_config"):
        return np.asarray(states / engine.external.gain + engine.external.mean)
    for column, name in enumerate(engine.sim_config.scaler.names):
        states[:, column] = engine.sim_config.market.feature(name, slice(start, start + len(states)))
    return states
