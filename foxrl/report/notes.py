"""The sentences that go with a verdict, on the screen and on the page."""

from collections.abc import Iterator, Mapping
from typing import Any

from foxrl.judge.doubts import MOST_PARTICIPATION
from foxrl.judge.finding import unit_in_words
from foxrl.judge.leaderboard import Leaderboard
from foxrl.judge.result import Verdict
from foxrl.judge.worth import IN_BPS
from foxrl.report.amounts import (
    Unit,
    amount,
    has_parents,
    lots_word,
    of_twins,
    of_worth,
    units,
    with_interval,
)
from foxrl.store.provenance import CORRECTED, METHOD_VERSION

_WHAT_IT_IS = {
    "policy": "the trained network",
    "cloned": "the actor after behaviour cloning, before online training",
    "one_step": "one sample from the trained actor",
    "best_of_n": "the best of several samples, as the critics score them",
    "qgbs": "a beam search along the critics' gradient",
    "still": "never moves",
    "expert": "walks to the goal in steps of length 1",
    "flat": "never trades",
    "random": "acts at random",
    "long": "buys and holds",
    "cross": "one market order for the whole amount",
    "twap": "market orders, evenly spaced in time",
    "almgren_chriss": "market orders, front-loaded",
    "obizhaeva_wang": "market orders, with a block at the start and at the end",
    "peg": "limit orders at a tuned offset from the touch",
    "passive_twap": "limit orders on a TWAP schedule; crosses when behind",
    "vwap": "like passive_twap, on the training days' volume curve",
    "pov": "like passive_twap, at a tuned share of market volume",
    "join": "limit orders at the touch, never repriced",
    "join_both": "quotes at the best bid and the best ask",
    "band": "quotes both sides, up to a tuned inventory limit",
    "skew": "skews its quotes to reduce its inventory",
    "drop_threatened": "like band, but pulls its quote where the queue is thin",
    "avellaneda_stoikov": "the Avellaneda-Stoikov quotes",
    "glft": "the Gueant-Lehalle-Fernandez-Tapia quotes",
    "last_trade": "leans the way of the last trades' price",
    "forecast": "acts on a linear forecast from the policy's inputs",
    "constant": "always takes the one action that did best in training",
    "follow": "limit orders, repriced to follow the touch",
    "follow_all": "like follow, but shows the whole amount at once",
    "rule": "trades at market when the signal passes a tuned threshold",
    "best": "for each fold or instrument, the best rule on validation",
    "untrained": "the network before training",
    "optimum": "the best possible",
}
# Each with its name, and its key in the log.
KILL_CRITERIA = {
    "pass_q_spread": ("Q spread", "q_spread"),
    "pass_entropy": ("action entropy", "entropy"),
    "pass_rvr": ("return against random", "rvr"),
    "pass_early": ("weight movement", "early_mvmt"),
}
RESULT_PARTS = {
    "spread": "spread",
    "fees": "fees",
    "impact": "own impact",
    "drift": "price drift",
    "forced_close": "forced close",
}
AIMLESS = ("random", "untrained")
_ENDED_BY = {
    "rounds": "",
    "validation": "Training ended because the validation result had stopped improving.",
    **{
        key: f"The setting {key} ended the training."
        for key in ("stop_at", "max_train_time", "agent.stop_on_kill")
    },
}
_SHORT_OF_TEACHER = 0.2  # of its result
_SYNTHETIC = "This market is synthetic: the result says nothing about real ones."


def what_is(player: str, verdict: Verdict) -> str:
    task = verdict.task
    if player == "policy" and verdict.strategy:
        return f"your strategy, {verdict.strategy['name']}"
    if (player, task) == ("rule", "execute"):
        return "like follow, but crosses when imbalance passes a threshold"
    limited = {"trade": " with market orders", "quote": " with quotes at the touch"}
    return _WHAT_IT_IS.get(player, "") + limited.get(task, "") * (player == "optimum")


def as_typed(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={'null' if value is None else value}" for key, value in settings.items())


def period(span: Mapping[str, Any]) -> str:
    return " to ".join(span[end][:16].replace("T", " ") for end in ("from", "to"))


def notes_on(verdict: Verdict) -> Iterator[str]:
    """What a reader should know, and that withholds no verdict."""
    if verdict.data.get("synthetic"):
        yield _SYNTHETIC
    if verdict.result_split is not None and verdict.rules != METHOD_VERSION:
        yield f"This run was judged {CORRECTED} To judge it under today's rules, use foxrl evaluate."
    if verdict.fallback:
        yield _of_fallback(verdict.fallback)
    if looks := verdict.earlier_looks:
        runs = (
            "1 earlier run on this machine was"
            if looks == 1
            else f"{looks:,} earlier runs on this machine were"
        )
        yield (
            f"{runs} judged on this test span. Reusing test data makes a lucky pass more likely, and the "
            "intervals do not correct for that."
        )
    if verdict.verdict == "pass":
        rows = (row for row in verdict.stress or () if row.note != "beyond a replay")
        if fragile := [row.case for row in rows if row.minus_benchmark["mean"] <= 0]:
            yield (
                f"This pass is fragile. The policy does no better than the {verdict.benchmark} benchmark "
                f"in these stress tests: {'; '.join(fragile)}."
            )
    taught, (shown, *_) = verdict.teacher_validation_mean, units(verdict)
    if taught is not None and verdict.validation_mean < taught - _SHORT_OF_TEACHER * abs(taught):
        yield (
            f"The policy has not learnt to copy its teacher: on validation it gets "
            f"{shown(verdict.validation_mean)}, and the teacher {shown(taught)}. Training was probably too "
            "short, so raise agent.rounds."
        )
    if worse := [symbol for symbol, row in (verdict.by_symbol or {}).items() if (row.lead["high"] or 0) < 0]:
        yield f"The policy is shown to be worse than the benchmark on {', '.join(worse)}."


def findings(verdict: Verdict, shown: Unit) -> Iterator[str]:
    if verdict.result_split is not None:
        yield from _on_market(verdict, shown)
    if (making := (verdict.maker_analysis or {}).get("policy")) and making["maker_lots"]:
        (_, captured), *_, (wait, left) = making["markout_ticks"].items()
        rebate, bps = making["break_even_rebate_ticks"], making.get("break_even_rebate_bps")
        yield (
            f"Against the mid and before fees, a filled quote earns {captured:+.2f} ticks per lot at the "
            f"fill, and {left:+.2f} after {wait}. The policy breaks even at a maker "
            f"{'rebate' if rebate > 0 else 'fee'} of {abs(rebate):.2f} ticks per lot"
            f"{_or_in_bps(verdict, bps and abs(bps))}."
        )
    if failed := [name for key, (name, _) in KILL_CRITERIA.items() if getattr(verdict, key) is False]:
        yield (
            f"Training health checks that failed: {', '.join(failed)}. They are no part of the verdict, but "
            "can mean that training stalled."
        )
    if "cloned" in verdict.test:
        yield (
            "The verdict is on the policy row alone. To choose a selector, compare validation_mean between "
            "runs: choosing by these test results would overstate the one that you pick."
        )
    if (verdict.flowmap or {}).get("chosen_round") == 0:
        yield "The policy is the cloned actor, because online training never did better on validation."


def of_population(verdict: Verdict, shown: Unit) -> Iterator[str]:
    if not (population := verdict.population):
        return
    if len(population["settings"]) > 1:
        yield f"The results are for {as_typed(population['chosen'])}, which did best on validation."
    if population["seeds"] > 1:
        means = [
            member["test_mean"]
            for member in population["members"]
            if member["values"] == population["chosen"]
        ]
        yield (
            f"Judged one by one, {population['seeds_passed']} of {population['seeds']} seeds pass. "
            f"Their test means range from {shown(min(means))} to {shown(max(means))} {shown.name}."
        )


def of_effort(verdict: Verdict) -> Iterator[str]:
    if strategy := verdict.strategy:
        yield f"Nothing was trained. The strategy is {strategy['name']}, with the hash {strategy['sha256']}."
    elif verdict.evaluation_of:
        yield f"The policy comes from the run in {verdict.evaluation_of}, and was not trained again."
    else:
        yield (
            f"Trained for {verdict.steps:,} steps in {verdict.train_seconds:.1f} s (engine={verdict.engine})."
        )
        yield from _of_budget(verdict)
    if verdict.folds and not strategy:
        yield "The saved policy (best.ckpt) comes from the last fold."
    yield f"Tested on {verdict.test_episodes:,} episodes. {of_blocks(verdict)}"


def of_blocks(verdict: Verdict) -> str:
    count, noun = verdict.test_blocks, "day" if verdict.test_blocks_are_days else "block"
    if count == 1:
        return f"They make up 1 {noun} of data, which is too little for a confidence interval."
    return f"The confidence intervals group them into {count} {noun}s, which are treated as independent."


def learnt_with_control_variate(verdict: Verdict) -> bool:
    budget = verdict.budget
    return bool(budget and budget["chosen_round"] <= budget["rounds_without_luck"])


def _of_budget(verdict: Verdict) -> Iterator[str]:
    """Members or folds that differ in it have none together."""
    if budget := verdict.budget:
        if forecast := budget["forecast"]:
            steps = f"{forecast['lifetime']:,} step{'s' * (forecast['lifetime'] > 1)}"
            yield (
                "A linear regression on the inputs finds a signal, before costs. Half of the price move "
                f"that it predicts comes within about {steps}."
            )
        yield (
            f"Validation chose the network from training round {budget['chosen_round']:,} of "
            f"{budget['rounds']:,}, learnt with the discount gamma={verdict.gamma:g}"
            f"{' from rewards with unpredicted price moves removed' * learnt_with_control_variate(verdict)}. "
            f"{_ENDED_BY[budget['ended_by']]}"
        ).strip()


def of_sweep(board: Leaderboard, failed: int, missing: int) -> Iterator[str]:
    if board.is_synthetic:
        yield _SYNTHETIC
    if board.has_winner and not (leader := board.entries[0].verdict).beats_best_rule:
        yield f"The winner is not shown to beat the best rule-based baseline ({leader.best_rule})."
    if board.unlike_terms:
        yield (
            f"The jobs differ in {', '.join(board.unlike_terms)}, which changes the problem itself. "
            "A job may rank higher only because its problem is easier."
        )
    if failed:
        yield f"Jobs without a result: {failed}."
    if missing:
        yield f"Jobs that have not started: {missing}. To run them, give this folder to foxrl resume."


def _of_instruments(verdict: Verdict) -> Iterator[str]:
    facts = verdict.data["instruments"]
    if unmoved := [symbol for symbol, own in facts.items() if not own["impact"]["ticks_per_lot"]]:
        yield f"Orders never shift the price of {', '.join(unmoved)}, which flatters large ones."
    yield "For one instrument's own costs and charts, use foxrl evaluate with its loader.symbol."


def of_symbol(verdict: Verdict, symbol: str) -> str:
    assert verdict.by_symbol
    is_unseen = verdict.data["instruments"].get(symbol, {}).get("is_unseen", False)
    return f"against {verdict.by_symbol[symbol].benchmark}" + ", unseen in training" * is_unseen


def _of_fallback(fallback: Mapping[str, Any]) -> str:
    learnt, clone = (with_interval(fallback[key], 2) for key in ("learnt", "clone"))
    outcome = (
        "So the policy is that copy."
        if fallback["is_used"]
        else "That is no safer, so the policy is what was learnt."
    )
    return (
        f"Validation cannot tell what was learnt from the benchmark: its lead is {learnt}. A network that "
        f"copies the benchmark leads by {clone}. {outcome} More days or more instruments may show a gain."
    )


def _or_in_bps(verdict: Verdict, fee: float | None) -> str:
    is_shown = fee is not None and any(unit.name == IN_BPS for unit in units(verdict))
    return f", or {amount(fee or 0)} basis points" * is_shown


def _on_market(verdict: Verdict, shown: Unit) -> Iterator[str]:
    data, optimum, limits = verdict.data, verdict.optimum, verdict.limit_orders
    assert limits and verdict.result_split
    unit = unit_in_words(verdict.unit)
    beaten = "beats" if verdict.beats_best_rule else "is not shown to beat"
    traded, word = verdict.test_lots_per_episode or 0, lots_word(verdict)
    yield from of_worth(verdict)
    if verdict.by_symbol:
        yield from _of_instruments(verdict)
    else:
        yield (
            f"The policy trades {amount(traded) if 0 < traded < 1 else f'{traded:,.1f}'} {word} per episode, "
            f"and {beaten} the best rule-based baseline ({verdict.best_rule})."
        )
    if (fee := verdict.break_even_fee_ticks) is not None and not has_parents(verdict):
        in_bps = _or_in_bps(verdict, (bps := verdict.break_even_fee_bps) and abs(bps))
        kind = "rebate" if fee < 0 else "fee"
        yield f"The policy breaks even at a {kind} of {abs(fee):.3f} ticks per lot{in_bps}."
    if (impact := verdict.impact) and impact["ticks_per_lot"]:
        ticks, half_life = impact["ticks_per_lot"], impact["half_life"]
        yield (
            f"Market impact: each {word[:-1]} traded shifts the price by {ticks:g} ticks, and the shift "
            f"decays with a half-life of {half_life}."
        )
    elif not (data["synthetic"] or verdict.by_symbol):
        yield "This run has no market impact: orders never shift the price, which flatters large ones."
    if verdict.twins:
        yield of_twins(verdict.twins, bool(verdict.reaction))
    if verdict.share_over_participation and (within := verdict.lead_within_participation):
        yield (
            f"{verdict.share_over_participation:.0%} of the parent orders are over {MOST_PARTICIPATION:.0%} "
            "of the volume in their own time. With their results set to zero, the lead is "
            f"{shown(within['mean'])}."
        )
    if verdict.test_completion_rate is not None:
        yield (
            f"The policy completes {verdict.test_completion_rate:.1%} of the lots before the deadline, "
            "when a market order is forced for any that remain."
        )
    if verdict.test_unfilled_share:
        yield (
            f"The parent order's limits leave {verdict.test_unfilled_share:.1%} of the lots unfilled. "
            "The result includes what those lots would have cost at the deadline."
        )
    if limits["orders"]:
        marks = [
            f"{ticks:+.2f} after {rows} step{'s' * (rows != '1')}"
            for rows, ticks in limits["markout_ticks"].items()
            if ticks is not None
        ]
        share = "under 1%" if 0 < limits["fill_rate"] < 0.01 else f"{limits['fill_rate']:.0%}"
        yield f"Of the lots in the policy's limit orders, {share} fill while resting."
        if marks:
            yield f"Mark-outs of those fills, in ticks per lot (positive is a gain): {', '.join(marks)}."
    if data["tick_value"] and not verdict.in_money:  # an earlier release's verdict
        money = amount(verdict.test["policy"]["mean"] * data["tick_value"], "+")
        yield f"The policy's mean is {money} {data['currency'] or 'in money'}{unit.removeprefix('ticks')}."
    if verdict.trade_rate_target is not None and data["has_alpha"]:
        yield (
            f"The policy's trade rate is {verdict.test_trade_rate:.4f} orders per decision, for a target "
            f"of at most {verdict.trade_rate_target:g}."
        )
    if optimum:
        share = optimum["share"]
        reached = (
            "" if share is None else f" In this test the policy earns {share:.1%} of what the optimum earns."
        )
        yield f"The optimum's long-run mean on this market is {optimum['expected']:.1f} {unit}.{reached}"
