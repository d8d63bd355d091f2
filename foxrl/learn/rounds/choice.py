"""The fastest way to run rounds that the engine, the plugins and their sizes allow."""

import logging
from collections.abc import Sequence

from foxrl.learn.agent import Workbench
from foxrl.learn.engines.fused import FusedEngine
from foxrl.learn.rounds.base import Regime, Rounds
from foxrl.learn.rounds.eager import EagerRounds
from foxrl.learn.rounds.fused import FusedRounds, Unfit

log = logging.getLogger(__name__)


def choose_rounds(benches: Sequence[Workbench], regime: Regime) -> Rounds:
    engine = benches[0].engine
    if isinstance(engine, FusedEngine):
        try:
            return FusedRounds(engine, benches, regime)
        except Unfit as cause:
            log.warning("The learner runs in torch, and much more slowly, because %s.", cause)
    return EagerRounds(benches, regime)
