"""Plays the test span with the chosen policies, and sets their results beside the baselines'."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.backtest.baselines import Baselines, Sheets, are_over_participation, sums_within_participation
from foxrl.backtest.blotter import Blotter
from foxrl.backtest.episodes import HeldOut
from foxrl.backtest.replaying import SentOrders, replays_of
from foxrl.backtest.sample import sample_episode
from foxrl.backtest.tallying import Players
from foxrl.cores import in_threads
from foxrl.doubts import Doubt
from foxrl.files import whole_file
from foxrl.judge.evidence import AS_TESTED, Days, Evidence, Stressed, Trading
from foxrl.judge.intervals import BlockSums
from foxrl.judge.worth import Worth
from foxrl.learn.agent import Policy
from foxrl.learn.engines.base import Engine, MarketEngine
from foxrl.messages import in_turn
from foxrl.native.structs import concatenated
from foxrl.sim.simulator import Outcome

_MOST_ORDER_BYTES = 1 << 31  # of the members that wait for their replay


class Candidate(NamedTuple):
    """Its networks are on the CPU."""

    policy: Policy
    untrained: Policy
    variants: Mapping[str, tuple[Policy, Any]]  # each with its engine
    blotter: Path | None

    def players(self, engine: Engine) -> dict[str, tuple[Policy, Any]]:
        return {"policy": (self.policy, engine), **self.variants, "untrained": (self.untrained, engine)}

    def play(self, engine: Engine, starts: NDArray[Any]) -> dict[str, Any]:
        players = self.players(engine)
        played = {player: player[0].play(player[1], starts) for player in dict.fromkeys(players.values())}
        return {name: played[player] for name, player in players.items()}


class _Replayed(NamedTuple):
    """What only the exchange's journal shows."""

    counts: dict[str, float]
    sample: dict[str, Any]
    sheets: Sheets
    within_participation: BlockSums | None
    worth: Worth


@dataclass(frozen=True)
class Backtest:
    held_out: HeldOut
    baselines: Baselines
    engine: MarketEngine
    unit: str
    doubts: Sequence[Doubt]

    def evidence(self, candidates: Sequence[Candidate]) -> list[Evidence]:
        """Writes the blotters too."""
        trained = Players([candidate.policy for candidate in candidates])
        own_sums, replayed = self._policies(candidates, trained)
        sums, stress = self._others(candidates, own_sums), self._stress(trained)
        return [
            self._evidence({name: of_all[index] for name, of_all in sums.items()}, own, stress[index])
            for index, own in enumerate(replayed)
        ]

    def _others(
        self, candidates: Sequence[Candidate], own_sums: list[BlockSums]
    ) -> dict[str, list[BlockSums]]:
        """The policies' sums, with those of their variants and untrained networks."""
        players = [candidate.players(self.engine) for candidate in candidates]
        sums = {"policy": own_sums}
        for name, player in players[0].items():
            if player == players[0]["policy"]:
                sums[name] = own_sums
            else:
                played = Players([own[name][0] for own in players]).tallies(player[1], self.held_out.trial)
                sums[name] = [tally.sums[AS_TESTED] for tally in played]
        return sums

    def _policies(
        self, candidates: Sequence[Candidate], trained: Players
    ) -> tuple[list[BlockSums], list[_Replayed]]:
        sim_config, starts, *_ = trial = self.held_out.trial
        pending = zip(candidates, trained.tallies(self.engine, trial, keeps_orders=True), strict=True)
        steps = len(starts) * sim_config.horizon
        order_bytes = steps * sim_config.shape.legs * sim_config.command_bytes
        is_small = sim_config.data_loader.is_small  # large market data would be unpacked by each thread
        at_once = max(1, _MOST_ORDER_BYTES // order_bytes) if is_small else 1
        sums: list[BlockSums] = []
        replayed: list[_Replayed] = []
        while some := list(islice(pending, at_once)):
            sums += [tally.sums[AS_TESTED] for _, tally in some]
            replayed += in_threads(lambda played: self._replay(played[0], played[1].orders), some)
        return sums, replayed

    def _replay(self, candidate: Candidate, orders: SentOrders | None) -> _Replayed:
        assert orders
        (sim_config, starts, *_), policy, parts = self.held_out.trial, candidate.policy, []

        def journal() -> Iterator[NDArray[Any]]:
            for replay in replays_of(sim_config, starts, orders, policy.rollout_params):
                replay.raise_any_error()
                parts.append((replay.accounts, replay.ledger))
                yield replay.journal.written

        blotter = Blotter(sim_config, starts, sim_config.data_loader.accounts_on_whole(starts)["parent"])
        if candidate.blotter:
            with whole_file(candidate.blotter) as file:
                blotter.write(file, journal())
        else:
            for entries in journal():
                blotter.add_up(entries)
        accounts, ledger = map(concatenated, zip(*parts, strict=True))
        played = Outcome(accounts, ledger, orders.sent, ledger["money"])  # a test knows no other reward
        baselines, counts = self.baselines, blotter.counts()
        if sim_config.market.has_queues:
            counts["visible_volume"] = int(baselines.traded.lots.sum())
        counts |= {
            "decisions": int(played.lengths.sum()),
            "orders_acted": int(played.accounts["orders_acted"].sum()),
            "lots_traded": int(played.accounts["lots_traded"].sum()),
            "parent_lots": int(played.accounts["parent"]["lots"].sum()),
            "parents_over_participation": int(are_over_participation(baselines.traded, played).sum()),
            "resting_lots": int(counts["limit_lots"]) + baselines.rested_lots,
        }
        market, parents = sim_config.market, played.accounts["parent"]["lots"]
        at_stake = np.where(parents, parents, sim_config.mandate.max_position) * np.abs(
            market.mid_ticks[starts]
        )
        return _Replayed(
            counts,
            sample_episode(sim_config, starts, played, policy),
            Sheets.of(self.held_out, baselines.traded, played, policy.rollout_params),
            sums_within_participation(self.held_out, baselines.traded, played),
            Worth(float(at_stake.sum()), blotter.value_traded, market.feed.tick_value),
        )

    def _stress(self, trained: Players) -> list[dict[str, Stressed]]:
        policies, trials = trained.policies, self.held_out.stress_trials()
        stress: list[dict[str, Stressed]] = [{} for _ in policies]
        for _ in in_turn(
            range(len(trials)), "playing the stress cases", "case"
        ):  # each lets go of its market data
            trial, engine = trials.pop(0), self.engine
            if trial.sim_config is not engine.sim_config:
                network = policies[0].network
                engine = type(engine)(trial.sim_config, network, engine.selector, False, engine.threads)
            for cases, tally in zip(stress, trained.tallies(engine, trial), strict=True):
                for case, sums in tally.sums.items():
                    cases[case] = Stressed(
                        trial.views[case].blocks, sums, self.baselines.stress[case], trial.kind
                    )
        return stress

    def _evidence(
        self, learnt: dict[str, BlockSums], replayed: _Replayed, stress: Mapping[str, Stressed]
    ) -> Evidence:
        held_out, baselines = self.held_out, self.baselines
        sim_config, blocks, feed = held_out.sim_config, held_out.blocks, held_out.sim_config.market.feed
        last = {"untrained": learnt.pop("untrained")}
        if baselines.optimum:
            last["optimum"] = baselines.optimum
        sheets = {"policy": replayed.sheets} | baselines.sheets
        ours, theirs = replayed.within_participation, baselines.within_participation
        trading = Trading(
            replayed.counts,
            sim_config.mandate.lots_a_result,
            sim_config.costs.taker_fee_ticks,
            baselines.expected_optimum,
            stress,
            replayed.sample,
            None if feed.synthetic else Days(blocks.days, held_out.settings.min_test_days, blocks.covered_ns),
            within_participation=Stressed(blocks, ours, theirs) if ours and theirs else None,
            costs={name: own.costs for name, own in sheets.items() if own.costs} or None,
            making={name: own.making for name, own in sheets.items() if own.making} or None,
            lot_size=feed.lot_size,
            worth=replayed.worth,
        )
        sums = learnt | baselines.rules | last
        return Evidence(
            blocks, sums, baselines.benchmark, list(baselines.rules), self.unit, trading, list(self.doubts)
        )
