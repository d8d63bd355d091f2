"""A device header against the plugin's own torch: on a GPU by playing, and else by compiling."""

import warnings
from copy import deepcopy
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from foxrl.config.schema import Costs
from foxrl.errors import FoxrlError
from foxrl.kernels.nvrtc import compile_cubin, nvrtc_version
from foxrl.learn.engines import choice
from foxrl.learn.engines.fused import FusedEngine, Rollout
from foxrl.learn.network import Network, declares
from foxrl.market.rows import build_market
from foxrl.sim.config import RolloutParams
from foxrl.sim.rng import draws_of
from foxrl.testing.parts import Build, built_in, require

_EPISODES, _HORIZON, _MOST_FLIPPED = 65, 48, 0.002  # rounding flips near-ties
_FAKE_GPU: Any = SimpleNamespace(multiprocessors=132, shared_bytes=227 * 1024)


def check_header(slot: str, build: Build) -> None:
    sizes = {"encoder": {"inputs": 1}, "head": {"inputs": 1, "actions": 2}}.get(slot, {})
    plugin = build(**sizes)
    if not declares(plugin, "device_code") or "a flow map" in getattr(plugin, "needs", ()):
        return
    market = build_market(built_in("loader", "synthetic", market="noisy", events=500).open())
    tables = built_in("actions", "pruned"), built_in("fill", "queue")
    sim_config = built_in("task", "trade").sim_config(market, range(len(market)), _HORIZON, Costs(), *tables)
    inputs, actions = len(sim_config.inputs), sim_config.actions
    encoder = build(inputs=inputs) if slot == "encoder" else built_in("encoder", "identity", inputs=inputs)
    sizes = {"inputs": encoder.width, "actions": actions}
    head = build(**sizes) if slot == "head" else built_in("head", "c51", **sizes, init_gain=2.0)
    selector = plugin if slot == "selector" else built_in("selector", "greedy")
    network = Network(encoder, head, inputs).eval()
    try:
        if not choice.why_no_gpu():
            _play(FusedEngine(sim_config, network, selector), network)
        elif nvrtc_version():
            compile_cubin(Rollout(_FAKE_GPU, sim_config, network, selector, 1, True).source, "sm_90")
            warnings.warn("There is no GPU, so the device header was compiled and not run", stacklevel=3)
        else:
            warnings.warn("There is no NVRTC, so the device header was not checked", stacklevel=3)
    except FoxrlError as error:
        raise AssertionError(str(error)) from error


@torch.no_grad()
def _play(engine: FusedEngine, network: Network) -> None:
    episodes = np.arange(_EPISODES)
    rollout_params = RolloutParams(key=1, exploration=engine.selector.exploration(0.5))
    played = deepcopy(network).to(engine.device)
    _, experience = engine.play(played, 5 * episodes, rollout_params, record=True)
    assert experience is not None
    draws = np.stack(
        [draws_of(rollout_params.key, episodes, step, engine.draws, False) for step in range(_HORIZON)], 1
    )
    outputs = network(experience.observations.cpu()).flatten(0, 1)
    expected = network.select(
        engine.selector,
        outputs,
        torch.from_numpy(draws).flatten(0, 1),
        torch.tensor(rollout_params.exploration),
    )
    flipped = float((expected != experience.actions.cpu().flatten()).float().mean())
    require(
        flipped <= _MOST_FLIPPED,
        f"The header should act as torch does, and {flipped:.1%} of its actions differ",
    )
