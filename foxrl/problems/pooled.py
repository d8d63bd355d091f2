"""Several instruments that share a policy. Its results are in basis points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.backtest.networks import Candidate, Networks
from foxrl.errors import FoxrlError
from foxrl.judge.evidence import Evidence
from foxrl.judge.intervals import Estimate, shared_blocks, shared_sums
from foxrl.learn.agent import Policy, TrainingData
from foxrl.learn.engines.pooled import PooledEngine, first_rows
from foxrl.learn.forecast import Forecast
from foxrl.learn.network import Network
from foxrl.learn.plan import Plan
from foxrl.problems.instruments import Prepared
from foxrl.problems.market import MarketProblem
from foxrl.problems.testing import evidence_of, facts_of, origins_of


class PooledProblem:
    def __init__(self, plan: Plan, prepared: Prepared) -> None:
        if plan.config.is_continuous:
            raise FoxrlError(
                f"{plan.config.choices['agent']} takes one instrument. Name it with loader.symbol=..."
            )
        self._prepared = prepared
        self._problems = {symbol: MarketProblem(plan, own) for symbol, own in prepared.items()}
        self._taught = {symbol: own for symbol, own in prepared.items() if not own.is_unseen}
        self._validated = {symbol: own for symbol, own in self._taught.items() if "validation" in own.spans}
        self._first = self._problems[next(iter(self._taught))]
        self._first_row = dict(
            zip(prepared, first_rows([own.sim_config.market for own in prepared.values()]), strict=False)
        )
        self.inputs, self.actions, self.provides = (
            self._first.inputs,
            self._first.actions,
            self._first.provides,
        )
        self.files: Mapping[str, str] = {}

    def engine(self, network: Network, selector: str | None = None) -> PooledEngine:
        engines = {symbol: problem.engine(network, selector) for symbol, problem in self._problems.items()}
        return PooledEngine(engines, [own.bps_a_result for own in self._prepared.values()], network)

    def training_data(self) -> TrainingData:
        """There is no teacher, since each instrument would have its own."""
        parts = {symbol: self._problems[symbol].training_data(has_teacher=False) for symbol in self._taught}
        scaled = [(self._taught[symbol].bps_a_result, part) for symbol, part in parts.items()]
        markets = [
            part.markets[0]._replace(scale=scale, symbol=symbol)
            for symbol, (scale, part) in zip(parts, scaled, strict=True)
        ]
        return replace(
            scaled[0][1],
            starts=self._end_to_end({symbol: part.starts for symbol, part in parts.items()}),
            distinct_states=sum(part.distinct_states for part in parts.values()),
            typical_return=cache(
                lambda gamma: float(np.mean([scale * part.typical_return(gamma) for scale, part in scaled]))
            ),
            random_returns=lambda: np.concatenate([scale * part.random_returns() for scale, part in scaled]),
            confidence=self._confidence if scaled[0][1].confidence else None,
            forecast=cache(self._forecast),
            one_tick=float(np.mean([scale * part.one_tick for scale, part in scaled])),
            markets=markets,
            lead=self._lead,
        )

    def validation(self) -> tuple[NDArray[Any], Callable[[Any], float] | None]:
        return self._end_to_end(
            {symbol: own.validation_starts() for symbol, own in self._validated.items()}
        ), None

    def for_checkpoint(self) -> dict[str, Any]:
        placement = self._first.prepared.placement
        assert placement
        instruments = {symbol: own.scales for symbol, own in self._prepared.items()}
        return self._first.for_checkpoint() | {"instruments": instruments, "cuts": list(placement.cuts)}

    def origins(self) -> dict[str, Any]:
        return origins_of(self._prepared)

    def backtest(self, engine: PooledEngine, candidates: Sequence[Candidate]) -> list[Evidence]:
        def networks_on(symbol: str) -> Networks:
            own = [each._replace(policy=each.policy.on(symbol)) for each in candidates]
            return Networks(engine.engines[symbol], own)

        return evidence_of(self._prepared, networks_on, [each.blotter for each in candidates])

    def explain(self, policy: Policy) -> None:
        """Inputs are ranked in ticks, on one instrument."""

    def facts(self) -> dict[str, Any]:
        return facts_of(self._prepared)

    def close(self) -> None:
        """It holds nothing open."""

    def _end_to_end(self, starts: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([self._first_row[symbol] + own for symbol, own in starts.items()])

    def _lead(self, rewards: NDArray[Any]) -> Estimate:
        validated = self._validated.values()
        parts = np.split(rewards, np.cumsum([len(own.validation_starts()) for own in validated])[:-1])
        leads = (
            own.lead_on_validation(part, own.bps_a_result) for own, part in zip(validated, parts, strict=True)
        )
        blocks, sums = zip(*leads, strict=True)
        return shared_blocks(blocks).estimate(shared_sums(blocks, sums))

    def _confidence(self, starts: NDArray[Any]) -> NDArray[Any]:
        markets = (own.sim_config.market for own in self._prepared.values())
        return np.concatenate([market.feature("alpha_confidence") for market in markets])[starts]

    def _forecast(self) -> Forecast | None:
        """With each one's own surprises. The rest is that of the instrument with the median edge."""
        found = {symbol: own.forecast for symbol, own in self._taught.items() if own.forecast}
        if not found:
            return None
        surprises = np.zeros(sum(len(own.sim_config.market) for own in self._prepared.values()), np.float32)
        for symbol, own in found.items():
            surprises[self._first_row[symbol] :][: len(own.surprises)] = (
                self._taught[symbol].bps_a_result * own.surprises
            )
        median = sorted(found, key=lambda symbol: found[symbol].edge)[len(found) // 2]
        usual, scale = found[median], self._taught[median].bps_a_result
        return usual._replace(earnings=scale * usual.earnings, cost=scale * usual.cost, surprises=surprises)
