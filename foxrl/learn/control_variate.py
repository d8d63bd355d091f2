"""The part of a reward that no forecast foresaw. Without it, a faint signal stands out to a learner."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.simulator import Outcome


def control_variate(
    outcome: Outcome, starts: NDArray[Any], surprises: NDArray[np.float32]
) -> NDArray[np.float32]:
    """[episodes, horizon]: the lots held through each step, times its surprise.

    Only lots that were decided before the move count, so its mean is zero for any policy. A resting order's
    fill and the final close come with the move. So may any fill of a parent order, whose limit orders cross.
    """
    after, horizon, parents = outcome.ledger["position"], outcome.ledger.shape[1], outcome.accounts["parent"]
    before = np.column_stack([-parents["side"] * parents["lots"], after[:, :-1]])
    is_decided = (outcome.ledger["maker_lots"] == 0) & (np.arange(horizon) < horizon - 1)
    held = np.where(is_decided & (parents["lots"] == 0)[:, None], after, before).astype(np.float32)
    return held * surprises[starts[:, None] + np.arange(horizon)]
