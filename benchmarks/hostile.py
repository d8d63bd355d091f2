"""Live policies at an exchange that does all that real ones do wrong. It exits with 1 if a promise breaks.

python -m benchmarks.hostile [--days 10000] [--first 0]
"""

import argparse
import logging
import multiprocessing
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import NamedTuple

from foxrl.cores import usable_cores
from tests.hostile.desk import faults_of
from tests.hostile.planted import BUGS
from tests.hostile.policies import KINDS, Policies


class Outcome(NamedTuple):
    broken: dict
    stop: str | None  # the first cause, without its numbers
    requests: int


@cache
def policies_in(folder: str) -> Policies:
    logging.disable(logging.ERROR)
    return Policies(folder)


def day(folder: str, seed: int) -> Outcome:
    played = policies_in(folder).hostile_day(seed).check_the_ledger()
    stop = re.sub(r"-?\d[\d:.TZ-]*\b", "N", played.stops[0].cause.split(". ")[0]) if played.stops else None
    return Outcome(played.broken, stop, len(played.sent))


def first_day_that_finds(folder: str, seeds: range, bug: str) -> str:
    with BUGS[bug].planted():
        for seed in seeds:
            if broken := day(folder, seed).broken:
                return f"on day {seed - seeds.start + 1:,}: {', '.join(broken)}"
    return "NOT FOUND"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="seed")
    given = parser.parse_args()
    seeds, fresh = range(given.first, given.first + given.days), multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(usable_cores(), fresh) as pool:
        for name in KINDS:
            policies_in(folder).run(name)
        days = dict(zip(seeds, pool.map(partial(day, folder), seeds, chunksize=50), strict=True))
        found = list(pool.map(partial(first_day_that_finds, folder, seeds), BUGS))
    broken = {seed: outcome.broken for seed, outcome in days.items() if outcome.broken}
    requests = sum(outcome.requests for outcome in days.values())
    print(f"{len(days):,} days, {requests:,} requests, {len(broken):,} days with a broken promise")
    for seed, promises in list(broken.items())[:40]:
        print(f"  seed {seed}, {sorted(faults_of(seed))}: {promises}")
    print("Days on which the policy stopped, by the first cause:")
    for cause, count in Counter(outcome.stop for outcome in days.values() if outcome.stop).most_common():
        print(f"  {count:6,}  {cause}")
    print("Of the days with one fault or none, those on which it stopped:")
    alone = [("".join(faults_of(seed)), days[seed]) for seed in seeds if len(faults_of(seed)) < 2]
    for fault, count in Counter(fault for fault, _ in alone).most_common():
        print(
            f"  {sum(bool(each.stop) for of, each in alone if of == fault):4} of {count:4}  {fault or 'calm'}"
        )
    print("Planted bugs:")
    for bug, where in zip(BUGS, found, strict=True):
        print(f"  {bug}: {where}")
    sys.exit(bool(broken) or "NOT FOUND" in found)


if __name__ == "__main__":
    main()
