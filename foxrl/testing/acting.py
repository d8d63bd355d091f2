"""The contracts of selectors and controllers."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foxrl.learn.state import restore, state_of
from foxrl.sim.simulator import EXTRA_DRAWS
from foxrl.testing.parts import Build, built_in, require, require_close, require_shape, stored

_ACTIONS, _BATCH = 4, 64
_FROM_DRAWS = "It should take all its chance from what it is given, and change none of that"


def check_selector(build: Build) -> None:
    selector = build()
    if "a flow-map selector" in getattr(selector, "provides", ()):
        return _check_flow_selector(selector)
    head = built_in("head", "c51", inputs=8, actions=_ACTIONS, init_gain=2.0)
    outputs, draws = head(torch.randn(_BATCH, 8)).detach(), torch.rand(_BATCH, _ACTIONS + EXTRA_DRAWS)
    draws[0], draws[1] = 0, 1 - 2**-24
    for progress in (0.0, 0.5, 1.0):
        exploration = selector.exploration(progress)
        require(
            isinstance(exploration, int | float) and math.isfinite(exploration),
            "`exploration` should give a number",
        )
        chosen, again = (
            selector.select(head, outputs, draws, torch.tensor(float(exploration))) for _ in range(2)
        )
        require_shape(chosen, (_BATCH,), "The actions")
        is_in_table = not chosen.is_floating_point() and ((chosen >= 0) & (chosen < _ACTIONS)).all()
        require(is_in_table, "Actions should be integers from 0 to one below their count")
        require(torch.equal(chosen, again), _FROM_DRAWS)


def _check_flow_selector(selector: Any) -> None:
    def flow(x: Tensor, r: Any, t: Any) -> Tensor:
        return x * (t - r)

    def score(actions: Tensor) -> Tensor:
        require(selector.uses_critics, "A selector that scores should set `uses_critics`")
        return -(actions - 0.3).square().sum(-1)

    noise = torch.randn(_BATCH, selector.samples, 2)
    with torch.no_grad():
        chosen, again = (selector.select(flow, score, noise) for _ in range(2))
    require_shape(chosen, (_BATCH, 2), "The actions")
    require(chosen.abs().max() <= 1, "Actions should lie between -1 and 1")
    require_close(chosen, again, _FROM_DRAWS)


def check_controller(build: Build) -> None:
    unbroken, random = build(), np.random.default_rng(0)
    resumed = build()
    for index in range(40):
        batch = (0.0, [0.0] * 8) if index < 2 else (random.random(), random.normal(-1, 3, 8).tolist())
        for controller in (unbroken, resumed):
            controller.update(*batch)
        require(0 <= unbroken.threshold <= 1, "The threshold should lie between 0 and 1")
        require(0 < unbroken.attenuation <= 1, "The attenuation should lie above 0, and be at most 1")
        require(
            (resumed.threshold, resumed.attenuation) == (unbroken.threshold, unbroken.attenuation),
            "A resumed run should go on alike: keep its state in plain attributes, "
            "or add `state` and `restore`",
        )
        state, resumed = stored(state_of(resumed)), build()
        restore(resumed, state)
