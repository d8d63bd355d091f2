"""The fastest way to run rounds that the engine, the plugins and their sizes allow."""

import logging
from collections.abc import Sequence

from foxrl.learn.agent import MemberContext
from foxrl.learn.dqn.rounds.eager import EagerRounds
from foxrl.learn.dqn.rounds.fused import CannotFuse, FusedRounds
from foxrl.learn.dqn.schedule import DqnConfig, Rounds
from foxrl.learn.engines.fused import FusedEngine

log = logging.getLogger(__name__)


def choose_rounds(contexts: Sequence[MemberContext], dqn_config: DqnConfig) -> Rounds:
    engine = contexts[0].engine
    if isinstance(engine, FusedEngine):
        try:
            return FusedRounds(engine, contexts, dqn_config)
        except CannotFuse as cause:
            log.warning("The learner runs in torch, and much more slowly, because %s.", cause)
    return EagerRounds(contexts, dqn_config)
