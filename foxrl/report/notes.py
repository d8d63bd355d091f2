"""The sentences that go with a verdict, on the screen and on the page."""

from collections.abc import Iterator, Mapping
from typing import Any

from foxrl.judge.leaderboard import Leaderboard
from foxrl.store.provenance import CORRECTED, RULES

_WHAT_IT_IS = {
    "policy": "the trained network",
    "cloned": "the actor before FMQ, in one step",
    "one_step": "the trained actor, in one step",
    "best_of_n": "the critics' pick of several samples",
    "qgbs": "a beam search up their slope",
    "still": "never moves",
    "expert": "unit strides to the goal",
    "flat": "never trades",
    "random": "acts at random",
    "long": "buys and holds",
    "cross": "all at once",
    "twap": "at market, evenly in time",
    "almgren_chriss": "at market, sooner",
    "obizhaeva_wang": "at market, with a block at each end",
    "peg": "rests at a tuned price",
    "passive_twap": "rests evenly in time, and crosses when behind",
    "vwap": "the same, by earlier days' volume",
    "pov": "the same, as a share of the volume",
    "join": "rests at the touch",
    "join_both": "quotes at both touches",
    "band": "the same, within a tuned position",
    "skew": "moves its quotes against its position",
    "drop_threatened": "withdraws the thin side of the touch",
    "avellaneda_stoikov": "quotes by a formula, with a deadline",
    "glft": "quotes by a formula, without one",
    "follow": "rests, and follows the touch",
    "follow_all": "follow, with the whole parent",
    "rule": "a tuned threshold on the signal",
    "best": "each fold's best rule on validation",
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
_ENDED_BY = {
    "rounds": "",
    "validation": "Validation had stopped improving.",
    **{key: f"{key} ended the training." for key in ("stop_at", "max_train_time", "agent.stop_on_kill")},
}
_SYNTHETIC = "This market is synthetic: the result says nothing about real ones."

_Verdict = Mapping[str, Any]


def what_is(player: str, task: str) -> str:
    limited = {"trade": " with market orders", "quote": " at the touch"}
    return _WHAT_IT_IS.get(player, "") + limited.get(task, "") * (player == "optimum")


def as_typed(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={'null' if value is None else value}" for key, value in settings.items())


def period(span: Mapping[str, Any]) -> str:
    return " to ".join(span[end][:16].replace("T", " ") for end in ("from", "to"))


def cautions(verdict: _Verdict) -> Iterator[str]:
    if verdict["data"].get("synthetic"):
        yield _SYNTHETIC
    if verdict["result_split"] is not None and verdict.get("rules") != RULES:
        yield f"This run was judged {CORRECTED} foxrl evaluate judges it again."
    if looks := verdict.get("earlier_looks"):
        runs = (
            "1 earlier run on this machine was"
            if looks == 1
            else f"{looks:,} earlier runs on this machine were"
        )
        yield f"{runs} judged on this test span. Each look makes a pass by luck likelier."
    if verdict["verdict"] == "pass":
        rows = [(row["case"], row["minus_benchmark"]["mean"]) for row in verdict["stress"] or ()]
        if fragile := [case for case, edge in rows if edge <= 0]:
            yield f"Under stress it does no better than {verdict['benchmark']} with: {'; '.join(fragile)}."
    yield from (f"Warning: {warning}" for warning in verdict["warnings"])


def findings(verdict: _Verdict, digits: int) -> Iterator[str]:
    if verdict["result_split"] is not None:
        yield from _on_market(verdict, digits)
    if analysis := verdict.get("cost_analysis"):
        costs = analysis["policy"]
        sides = (
            f"to {side} costs it {own['shortfall']:.{digits}f}" for side, own in costs["by_side"].items()
        )
        yield (
            f"In ticks a lot, {' and '.join(sides)}. "
            f"The deviation is {costs['deviation']:.{digits}f}, "
            f"and the worst 5% cost {costs['worst_5_percent']:.{digits}f}."
        )
    if (making := (verdict.get("maker_analysis") or {}).get("policy")) and making["maker_lots"]:
        (_, captured), *_, (wait, left) = making["markout_ticks"].items()
        rebate = making["break_even_rebate_ticks"]
        yield (
            f"A passive lot captures {captured:+.2f} ticks, and is worth {left:+.2f} after {wait}. "
            f"The quotes break even at a maker's {'rebate' if rebate > 0 else 'fee'} of {abs(rebate):.2f}."
        )
    if failed := [name for key, (name, _) in KILL_CRITERIA.items() if verdict.get(key) is False]:
        yield f"Training health checks that failed: {', '.join(failed)}."
    if "cloned" in verdict["test"]:
        yield "Only the policy is judged. Pick a selector by validation_mean: this table would flatter it."
    if (verdict.get("flowmap") or {}).get("chosen_round") == 0:
        yield "The checkpoint is the cloned actor: no online round did better on validation."


def of_population(verdict: _Verdict, digits: int) -> Iterator[str]:
    population = verdict["population"]
    if len(population["settings"]) > 1:
        yield f"The results are those of {as_typed(population['chosen'])}, which did best on validation."
    if population["seeds"] > 1:
        means = [
            member["test_mean"]
            for member in population["members"]
            if member["values"] == population["chosen"]
        ]
        yield (
            f"Judged alone, {population['seeds_passed']} of {population['seeds']} seeds pass, "
            f"with means from {min(means):+.{digits}f} to {max(means):+.{digits}f}."
        )
    yield f"The run's checkpoint is that of {population['best_member']}, the best of these on validation."


def of_effort(verdict: _Verdict) -> Iterator[str]:
    if "evaluation_of" in verdict:
        yield f"The policy is that of {verdict['evaluation_of']}."
    else:
        yield (
            f"Trained for {verdict['steps']:,} steps in {verdict['train_seconds']:.1f} s "
            f"(engine={verdict['engine']})."
        )
        yield from _of_budget(verdict)
    if verdict["folds"]:
        yield "The run's checkpoint is that of the last fold."
    blocks = "days" if verdict["test_blocks_are_days"] else "blocks"
    yield f"Tested on {verdict['test_episodes']:,} episodes, in {verdict['test_blocks']} {blocks}."


def learnt_without_luck(verdict: _Verdict) -> bool:
    budget = verdict.get("budget")
    return bool(budget and budget["chosen_round"] <= budget["rounds_without_luck"])


def _of_budget(verdict: _Verdict) -> Iterator[str]:
    """Members or folds that differ in it have none together."""
    if budget := verdict.get("budget"):
        if forecast := budget["forecast"]:
            steps = f"{forecast['lifetime']:,} step{'s' * (forecast['lifetime'] > 1)}"
            yield f"A linear forecast finds a signal that lasts about {steps}."
        yield (
            f"The policy is that of round {budget['chosen_round']:,} of {budget['rounds']:,}, learnt with "
            f"gamma={verdict['gamma']:g}{' from rewards without luck' * learnt_without_luck(verdict)}. "
            f"{_ENDED_BY[budget['ended_by']]}"
        ).strip()


def of_sweep(board: Leaderboard, failed: int, missing: int) -> Iterator[str]:
    if board.is_synthetic:
        yield _SYNTHETIC
    if board.has_winner and not (leader := board.entries[0].verdict)["beats_best_rule"]:
        yield f"The winner is not shown to beat the best plain rule ({leader['best_rule']})."
    if board.unlike_terms:
        yield f"The jobs differ in {', '.join(board.unlike_terms)}, so the ranking favours the easier terms."
    if failed:
        yield f"Jobs without a result: {failed}."
    if missing:
        yield f"Jobs that have not started: {missing}. foxrl resume runs them."


def _on_market(verdict: _Verdict, digits: int) -> Iterator[str]:
    data, optimum, limits = verdict["data"], verdict["optimum"], verdict["limit_orders"]
    beaten = "beats" if verdict["beats_best_rule"] else "is not shown to beat"
    yield (
        f"The policy trades {verdict['test_lots_per_episode']:.1f} lots an episode, "
        f"and {beaten} the best plain rule ({verdict['best_rule']})."
    )
    if verdict["break_even_fee_ticks"] is not None:
        parts = (
            f"{part.replace('_', ' ')} {ticks:+.{digits}f}" for part, ticks in verdict["result_split"].items()
        )
        yield f"Its result is {', '.join(parts)}."
        yield f"It breaks even at a fee of {verdict['break_even_fee_ticks']:.3f} ticks a lot."
    if (impact := verdict.get("impact")) and impact["ticks_per_lot"]:
        ticks, half_life = impact["ticks_per_lot"], impact["half_life"]
        yield f"Each lot shifts the price by {ticks:g} ticks, with a half-life of {half_life}."
    elif not data["synthetic"]:
        yield "Our orders shift no price here, since there is no impact."
    if verdict.get("participation"):
        yield f"Its lots are {verdict['participation']:.1%} of the visible volume."
    if verdict["test_completion_rate"] is not None:
        yield f"It completes {verdict['test_completion_rate']:.1%} of the lots before the deadline."
    if verdict.get("test_unfilled_share"):
        yield (
            f"Its limits leave {verdict['test_unfilled_share']:.1%} of the lots unfilled. The result "
            "includes what they would have cost at the deadline."
        )
    if limits["orders"]:
        marks = [
            f"{ticks:+.2f} after {rows}"
            for rows, ticks in limits["markout_ticks"].items()
            if ticks is not None
        ]
        after = f", and then stand at {', '.join(marks)} rows, in ticks" * bool(marks)
        yield f"Of the lots that it rests, {limits['fill_rate']:.0%} fill{after}."
    if data["tick_value"]:
        money = verdict["test"]["policy"]["mean"] * data["tick_value"]
        currency = f" {data['currency']}" if data["currency"] else ""
        yield f"At {data['tick_value']:g}{currency} a tick, its mean is {money:+,.2f}{currency}."
    if verdict.get("trade_rate_target") is not None and data["has_alpha"]:
        yield (
            f"Its trade rate is {verdict['test_trade_rate']:.4f}, for a target of at most "
            f"{verdict['trade_rate_target']:g}."
        )
    if optimum:
        share = optimum["share"]
        reached = "" if share is None else f" On these episodes the policy reaches {share:.1%} of it."
        yield f"Its known optimum is {optimum['expected']:.1f} in the long run.{reached}"
