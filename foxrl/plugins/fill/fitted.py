import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from foxrl.config.validate import Text
from foxrl.contracts.device import DeviceCode
from foxrl.doubts import Doubt
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.fills.hazard import Coefficients
from foxrl.fills.hazard_fit import Fitter
from foxrl.fills.queues import QueueModel, queue_models
from foxrl.market.records import NANO
from foxrl.market.rows import Market
from foxrl.market.splits import Splits
from foxrl.seeds import Stream, stream_key
from foxrl.sim.config import SimConfig

log = logging.getLogger(__name__)

_SMALL_GIFT_TICKS = 0.02


class Fitted:
    """Draws fills by a model that was fitted to a queue's, and so needs no queues itself."""

    acts_on = frozenset({"limit orders", "rules with limit orders"})

    def __init__(self, path: Text | None, seed: NonNegativeInt) -> None:
        self._queue = QueueModel()  # for the size ahead that the policy sees, and to cap the draws
        self.queue_setting = self._queue.queue_setting
        self._path, self._key = path, stream_key(seed, Stream.FILLS)
        self._coefficients = Coefficients.read(user_path(path)) if path else None

    def prepare(self, sim_config: SimConfig, splits: Splits | None) -> dict[str, str]:
        market = sim_config.market
        if self._coefficients:
            fitted, interval = self._coefficients.snapshot_interval, market.feed.snapshot_interval
            if market.has_queues and fitted != interval:
                raise FoxrlError(
                    f"{self._path} gives chances for steps of loader.snapshot_interval={fitted}, not "
                    f"{interval}. Use that, or fit it again."
                )
        elif splits:
            checked = splits.validation if len(splits.validation.starts) else splits.train
            log.info("Fitting fills to the pessimistic queue, on the training span")
            fitter = Fitter(
                market,
                self._queue,
                sim_config.mandate.order_lots,
                sim_config.horizon,
                sim_config.costs.latency_ns,
            )
            self._coefficients = fitter.fit(splits.train, checked)
        else:
            raise FoxrlError("On other data, fill=fitted needs fill.path. Make one with foxrl fit-fill.")
        return {"fill.json": self._coefficients.text()}

    @property
    def drawn_lots(self) -> int:
        return self._coefficients.lots if self._coefficients else 1

    def fill_ages(self, market: Market, rows: NDArray[Any]) -> NDArray[np.int8]:
        assert self._coefficients, "prepare comes first"
        return self._coefficients.fill_ages(market, rows, self._key)

    def alternatives(self) -> dict[str, QueueModel]:
        return queue_models()

    def device_code(self) -> DeviceCode:
        return self._queue.device_code()

    def doubts(self, sim_config: SimConfig, splits: Splits | None) -> list[Doubt]:
        """On books the pessimistic queue caps the draws, so there these are only notes."""
        texts = (
            list(self._misfits(self._coefficients, sim_config, splits))
            if self._coefficients and self._path
            else []
        )
        if not sim_config.market.has_queues:
            return [Doubt("fitted_fills", text) for text in texts]
        for text in texts:
            log.warning("%s", text)
        return []

    def _misfits(self, fitted: Coefficients, sim_config: SimConfig, splits: Splits | None) -> Iterator[str]:
        market, feed, path = sim_config.market, sim_config.market.feed, self._path
        if round(1000 * fitted.latency_us) < sim_config.costs.latency_ns:
            yield (
                f"{path} was fitted at latency_us={fitted.latency_us:g}, below this run's, so its fills may "
                "flatter. Fit it again."
            )
        if round(fitted.tick * NANO) != feed.tick_nano:
            yield f"{path} was fitted to {fitted.data}, whose tick is not that of {feed.name}. Fit it again."
        if not market.has_queues and (gift := fitted.flattery_ticks) > _SMALL_GIFT_TICKS:
            yield (
                f"On held-out books, the fills of {path} were {gift:.2f} ticks per lot better than the "
                "queue's. Bars have no queue to cap them, so these results flatter. Judge it on the books."
            )
        if not market.feature("log_tau").any():
            yield (
                f"{feed.name} has no log_tau, so every step counts as one with a trade, and fills flatter. "
                "Make the bars with foxrl features."
            )
        if splits and not feed.synthetic:
            from_ns, to_ns = market.row_ns.take([splits.validation.rows.start, len(market)], mode="clip")
            if fitted.to_ns > from_ns and fitted.from_ns < to_ns:
                yield f"{path} was fitted on times that this run holds out. Fit it on earlier ones."
