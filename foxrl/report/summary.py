"""What a head of desk reads first, on the screen and on the page: what was traded, when, and against what."""

from collections.abc import Iterator, Mapping
from typing import Any

from foxrl.config.durations import duration_ns, is_duration
from foxrl.config.schema import BEST, BPS
from foxrl.config.sizes import is_share, size_text
from foxrl.judge.finding import WITHHELD
from foxrl.judge.result import Verdict
from foxrl.market.records import NANO
from foxrl.report.amounts import has_parents, lots_word
from foxrl.report.notes import as_typed, period, what_is

_SECONDS = {"h": 3600, "min": 60, "s": 1, "ms": 0.001}
_SIDES = {0: "to buy and to sell", 1: "to buy", -1: "to sell"}


def finding(verdict: Verdict) -> str:
    """The reason, without the doubts, which are listed apart."""
    return verdict.reason.partition(f" {WITHHELD}")[0] if verdict.doubts else verdict.reason


def lead_word(verdict: Verdict) -> str:
    return "Saving" if has_parents(verdict) else "Lead"


def terms(verdict: Verdict) -> dict[str, str]:
    found = {"Traded": verdict.data["name"], "Tested": f"{verdict.test_episodes:,} episodes"}
    if verdict.result_split is not None:
        found = {
            "Traded": f"{verdict.data['name']}: {_work(verdict)}",
            "Size": ", ".join(_size(verdict)),
            "Deadline": f"{length_of(verdict.horizon, verdict.data)}, when what is left goes at market",
            "Tested": f"{_dates(verdict)}, in {found['Tested']}",
        }
    found["Benchmark"] = ": ".join(filter(None, [verdict.benchmark, what_is(verdict.benchmark, verdict)]))
    if verdict.benchmark == BEST:
        parts = [row.benchmark for row in (verdict.by_symbol or {}).values()]
        names = sorted(set(parts or [fold["benchmark"] for fold in verdict.folds or ()]) - {BEST})
        found["Benchmark"] = what_is(BEST, verdict) + f" ({', '.join(names)})" * bool(names)
    if strategy := verdict.strategy:
        settings = as_typed({} if verdict.by_symbol else strategy["settings"])
        seen = f"after {strategy['seen_until']}" if strategy["seen_until"] else "of the test (see seen_until)"
        found["Strategy"] = (
            f"{strategy['name']}{f' with {settings}' * bool(settings)}, taken to have seen nothing {seen}"
        )
    return {label: text for label, text in found.items() if text}


def ranked(verdict: Verdict) -> list[str]:
    """The policy, and then the others from the best down."""
    return sorted(verdict.test, key=lambda name: (name != "policy", -verdict.test[name]["mean"]))


def length_of(steps: int, data: Mapping[str, Any]) -> str:
    """With about how long they take, where rows have times."""
    counted = f"{steps:,} step{'s' * (steps != 1)}"
    is_on_a_clock = is_duration(interval := data.get("snapshot_interval") or 1)
    seconds = steps * (duration_ns(interval) / NANO if is_on_a_clock else data.get("step_seconds") or 0)
    if not seconds or (data.get("synthetic") and not is_on_a_clock):
        return counted
    unit = next((unit for unit, size in _SECONDS.items() if seconds >= 2 * size), "ms")
    return f"{'about ' * (not is_on_a_clock)}{_rounded(seconds / _SECONDS[unit])} {unit} ({counted})"


def _rounded(value: float) -> str:
    """To three digits, with no exponent."""
    return f"{float(f'{value:.3g}'):,.15g}"


def _work(verdict: Verdict) -> str:
    if has_parents(verdict):
        return (
            f"parent orders {_SIDES.get(verdict.side or 0)}" if verdict.side is not None else "parent orders"
        )
    return (
        "quotes on both sides" if verdict.maker_analysis or verdict.task == "quote" else "trading for profit"
    )


def _size(verdict: Verdict) -> Iterator[str]:
    sizes, word = verdict.sizes or verdict.sizes_given or {}, lots_word(verdict)

    def of(*keys: str) -> str:
        given = [sizes[key] for key in keys if key in sizes]
        texts = dict.fromkeys(
            str(size) if is_share(size) else f"{size:,}" if isinstance(size, int) else size_text(size)
            for size in given
        )
        unit = word.removesuffix("s") if given[-1] == 1 else word
        return f"{' to '.join(texts)} {'of the usual volume' if is_share(given[-1]) else unit}"

    if "lots" in sizes:
        yield of("min_lots", "lots") if has_parents(verdict) else f"orders of {of('lots')}"
    if "max_position" in sizes and not has_parents(verdict):
        yield f"a position of up to {of('max_position')}"
    if verdict.in_money and verdict.in_bps:
        value = BPS * verdict.in_money["factor"] / verdict.in_bps["factor"]
        yield f"worth about {_rounded(value)} {verdict.data['currency'] or 'in money'}"
    if share := verdict.participation:
        yield f"trading {'under 0.1%' if share < 0.001 else f'{share:.1%}'} of the visible volume"


def _dates(verdict: Verdict) -> str:
    span, days = verdict.data["test"], verdict.test_days
    if verdict.test_blocks_are_days and days:
        return f"{span['from'][:10]} to {span['to'][:10]}, {days} day{'s' * (days > 1)}"
    return f"{period(span)} UTC"
