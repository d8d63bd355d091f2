"""Whether a policy is any good, from its test episodes and those of the baselines."""

from collections.abc import Mapping
from typing import Any

from foxrl.config.sizes import size_of
from foxrl.judge import result_split
from foxrl.judge.doubts import BINDING, doubts_of, frailties_of, is_beyond_replay, participation
from foxrl.judge.evidence import AS_TESTED, TIMES_THE_SIZE, Evidence, Stressed, SymbolResult, Trading
from foxrl.judge.finding import WITHHELD, find, short_span
from foxrl.judge.intervals import Estimate
from foxrl.judge.result import Judgement, Verdict


def judge(evidence: Evidence) -> Judgement:
    blocks, tallies, trading = evidence.blocks, evidence.tallies, evidence.trading
    tables, episodes = _tables(evidence), blocks.episodes * len(tallies["policy"].sums)
    test, versus = tables.values()
    best_rule = max(evidence.plain_rules, key=lambda name: test[name].mean)
    passes, reason = find(evidence, best_rule)
    doubts = [*doubts_of(evidence), *(frailties_of(trading) if passes and trading else ())]
    if doubts:
        reason = " ".join([reason, WITHHELD, *(each.text for each in doubts)])
    elif passes:
        reason += short_span(trading.days if trading else None)
    return Judgement.model_validate(
        {
            "verdict": "inconclusive" if doubts else "pass" if passes else "fail",
            "reason": reason,
            "doubts": doubts,
            "unit": evidence.unit,
            "benchmark": evidence.benchmark,
            **_plain(tables),
            "best_rule": best_rule,
            "beats_best_rule": not doubts and versus[best_rule].above_zero,
            "test_episodes": blocks.episodes,
            "test_blocks": blocks.count,
            "test_blocks_are_days": blocks.are_days,
            **(_on_market(trading, tables, episodes) if trading else {}),
            **(_of_several(evidence.by_symbol) if evidence.by_symbol else {}),
        }
    )


def verdict_on(evidence: Evidence, terms: Mapping[str, Any]) -> Verdict:
    return Verdict.model_validate({**dict(judge(evidence)), **terms})


def _tables(results: Evidence | SymbolResult) -> dict[str, dict[str, Estimate]]:
    blocks, tallies = results.blocks, results.tallies
    others = [name for name in tallies if name != "policy"]
    return {
        "test": {name: blocks.estimate(sums) for name, sums in tallies.items()},
        "policy_minus": {name: blocks.estimate(tallies["policy"] - tallies[name]) for name in others},
    }


def _plain(tables: Mapping[str, Mapping[str, Estimate]]) -> dict[str, Any]:
    return {key: {name: each._asdict() for name, each in table.items()} for key, table in tables.items()}


def _of_several(by_symbol: Mapping[str, SymbolResult]) -> dict[str, Any]:
    """Ticks and lots of different instruments have no mean."""
    rows = {
        symbol: _plain(_tables(own)) | {"benchmark": own.benchmark, "test_blocks": own.blocks.count}
        for symbol, own in by_symbol.items()
    }
    return {"by_symbol": rows, "test_lots_per_episode": None, "break_even_fee_ticks": None}


def _on_market(
    trading: Trading, tables: Mapping[str, Mapping[str, Estimate]], episodes: int
) -> dict[str, Any]:
    test, lot_size, worth = tables["test"], trading.lot_size, trading.worth
    counts, mean, optimum = trading.counts, test["policy"].mean, None
    if trading.optimum is not None:
        best = test["optimum"].mean
        optimum = {"expected": trading.optimum, "share": mean / best if best > 0 else None}
    within = trading.within_participation
    lots = counts["lots_traded"] / episodes
    before_fees = mean * trading.lots_a_result - counts.get("fees", 0) / episodes
    return {
        "optimum": optimum,
        "test_trade_rate": counts["orders_acted"] / counts["decisions"],
        "test_lots_per_episode": size_of(lots - counts.get("unfilled_lots", 0) / episodes, lot_size),
        **result_split.summary(counts, episodes * trading.lots_a_result),
        # The policy does not see the fee, so its result is linear in it.
        "break_even_fee_ticks": before_fees / lots if lots else None,
        **(worth.summary(tables, episodes, trading.lots_a_result, before_fees) if worth else {}),
        "participation": participation(counts),
        "share_over_participation": within and counts["parents_over_participation"] / episodes,
        "lead_within_participation": within and within.estimate()._asdict(),
        "lead_in_money": trading.in_money and trading.in_money.estimate()._asdict(),
        "signal": trading.signal and trading.signal.summary(),
        "test_days": trading.days and trading.days.held,
        "cost_analysis": trading.costs and {name: sheet.summary() for name, sheet in trading.costs.items()},
        "maker_analysis": trading.making
        and {name: own.summary(lot_size) for name, own in trading.making.items()},
        "stress": [_stress_row(case, stressed, trading) for case, stressed in trading.stress.items()],
    }


def _stress_row(case: str, stressed: Stressed, trading: Trading) -> dict[str, Any]:
    (blocks, policy, _, kind), usual, note = stressed, trading.stress.get(AS_TESTED), None
    if kind == "size" and is_beyond_replay(trading.counts, TIMES_THE_SIZE):
        note = "beyond a replay"
    elif kind != "sample" and usual and stressed.equals(usual):
        note = "changes nothing"
    return {
        "case": case,
        "policy": blocks.estimate(policy)._asdict(),
        "minus_benchmark": stressed.estimate()._asdict(),
        "is_binding": kind in BINDING,
        "note": note,
    }
