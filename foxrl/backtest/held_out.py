"""Plays the test span with the chosen players, and sets their results beside the baselines'."""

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
from foxrl.backtest.players import Players
from foxrl.backtest.replaying import SentOrders, replays_of
from foxrl.backtest.sample import sample_episode
from foxrl.cores import in_threads
from foxrl.doubts import Doubt
from foxrl.files import whole_file
from foxrl.judge.evidence import AS_TESTED, Days, Evidence, Stressed, Trading
from foxrl.judge.intervals import BlockSums
from foxrl.judge.worth import Worth
from foxrl.messages import in_turn
from foxrl.native.structs import concatenated
from foxrl.sim.simulator import Outcome

_MOST_ORDER_BYTES = 1 << 31  # of the members that wait for their replay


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
    unit: str
    doubts: Sequence[Doubt]
    players: Players

    def evidence(self, blotters: Sequence[Path | None]) -> list[Evidence]:
        """For each player. It writes the blotters too."""
        own_sums, replayed = self._tested(blotters)
        sums = {"policy": own_sums} | self.players.relatives(self.held_out.trial, own_sums)
        stress = self._stress()
        return [
            self._evidence({name: of_all[index] for name, of_all in sums.items()}, own, stress[index])
            for index, own in enumerate(replayed)
        ]

    def _tested(self, blotters: Sequence[Path | None]) -> tuple[list[BlockSums], list[_Replayed]]:
        sim_config, starts, *_ = trial = self.held_out.trial
        pending = enumerate(self.players.tallies(trial, keeps_orders=True))
        steps = len(starts) * sim_config.horizon
        order_bytes = steps * sim_config.shape.legs * sim_config.command_bytes
        is_small = sim_config.data_loader.is_small  # large market data would be unpacked by each thread
        at_once = max(1, _MOST_ORDER_BYTES // order_bytes) if is_small else 1
        sums: list[BlockSums] = []
        replayed: list[_Replayed] = []
        while some := list(islice(pending, at_once)):
            sums += [tally.sums[AS_TESTED] for _, tally in some]
            replayed += in_threads(
                lambda played: self._replay(played[0], played[1].orders, blotters[played[0]]), some
            )
        return sums, replayed

    def _replay(self, player: int, orders: SentOrders | None, path: Path | None) -> _Replayed:
        assert orders
        (sim_config, starts, *_), parts = self.held_out.trial, []
        rollout_params = self.players.rollout_params[player]

        def journal() -> Iterator[NDArray[Any]]:
            for replay in replays_of(sim_config, starts, orders, rollout_params):
                replay.raise_any_error()
                parts.append((replay.accounts, replay.ledger))
                yield replay.journal.written

        blotter = Blotter(sim_config, starts, sim_config.data_loader.accounts_on_whole(starts)["parent"])
        if path:
            with whole_file(path) as file:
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
            sample_episode(sim_config, starts, played, self.players, player),
            Sheets.of(self.held_out, baselines.traded, played, rollout_params),
            sums_within_participation(self.held_out, baselines.traded, played),
            Worth(float(at_stake.sum()), blotter.value_traded, market.feed.tick_value),
        )

    def _stress(self) -> list[dict[str, Stressed]]:
        trials = self.held_out.stress_trials()
        stress: list[dict[str, Stressed]] = [{} for _ in self.players.rollout_params]
        for _ in in_turn(range(len(trials)), "playing the stress cases", "case"):
            trial = trials.pop(0)  # so that each lets go of its market data
            for cases, tally in zip(stress, self.players.tallies(trial), strict=True):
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
        last = {"untrained": learnt.pop("untrained")} if "untrained" in learnt else {}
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
            signal=baselines.signal,
        )
        sums = learnt | baselines.rules | last
        return Evidence(
            blocks, sums, baselines.benchmark, list(baselines.rules), self.unit, trading, list(self.doubts)
        )
