"""One policy for the sample stocks, against the best rule for each.

    python -m benchmarks.instruments uae|ashare FOLDER [--last-days] [--each] [overrides]

It plays only the first 80% of the days, unless it is given --last-days. Those are for frozen defaults, once.
With --each, every stock is also left out of training in turn, and given a policy of its own.
"""

import argparse
from pathlib import Path
from typing import Any

from benchmarks.runs import verdict_of
from benchmarks.samples import LAST_DAY_FOR_DESIGN, SETTINGS

PARENTS = "task=execute task.min_lots=1% task.lots=5% horizon=30min latency_us=1000 fee_bps=0"
SYMBOLS = {"uae": "[adib,emirates,fab,modon,multiply,talabat]", "ashare": "all"}


def settings_of(sample: str, folder: Path, has_last_days: bool = False) -> list[str]:
    settings = [*SETTINGS[sample], *PARENTS.split(), "loader.snapshot_interval=30s"]
    settings += [f"loader.path={folder}", f"loader.symbol={SYMBOLS[sample]}"]
    return settings + [f"loader.last_day={LAST_DAY_FOR_DESIGN[sample]}"] * (not has_last_days)


def line(name: str, results: dict[str, Any]) -> str:
    benchmark = results["benchmark"]
    cost, lead = -results["test"][benchmark]["mean"], results["policy_minus"][benchmark]
    saving = "{mean:+.2f} ({low:+.2f} to {high:+.2f})".format(**lead)
    return (
        f"{name:16} {benchmark:14} costs {cost:6.2f} bp; the policy saves {saving}, {lead['mean'] / cost:.0%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sample", choices=SYMBOLS)
    parser.add_argument("folder")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--each", action="store_true")
    parser.add_argument("--last-days", action="store_true")
    given = parser.parse_intermixed_args()
    settings = [*settings_of(given.sample, given.folder, given.last_days), *given.overrides]
    verdict = verdict_of(settings)
    print(verdict["verdict"], verdict["reason"], line("all", verdict), sep="\n")
    for symbol, row in verdict["by_symbol"].items():
        print(line(symbol, row), flush=True)
    symbols = list(verdict["by_symbol"])
    for symbol in symbols if given.each else ():
        left_out = verdict_of([*settings, f"unseen_symbols={symbol}", "stress_episodes=0"])
        print(line(f"{symbol}, unseen", left_out["by_symbol"][symbol]), flush=True)
        others = ",".join(other for other in symbols if other != symbol)
        alone = verdict_of([*settings, f"unseen_symbols=[{others}]", "stress_episodes=0"])
        print(line(f"{symbol}, alone", alone["by_symbol"][symbol]), flush=True)
