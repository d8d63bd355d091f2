"""Processes that work out the rules of each instrument or fold, while the run imports torch and trains.

Rules are NumPy, so threads soon wait for the GIL. A helper only fills the cache of rules. The run waits for
an entry that is being made, and makes any other itself, so a helper that fails costs nothing but time.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cloudpickle

from foxrl.cores import workers, workers_limited_to
from foxrl.problems.prepared import PreparedMarket

_THREADS_A_HELPER = 2
_MOST_HELPERS = 4  # of one market; with more, its slowest rule would set the pace
_FEWEST_STEPS = 25_000  # of the tuning episodes; with fewer, tuning is done before a helper has started
_MOST_ROWS = 1 << 20  # since a helper gets a copy of them


@contextmanager
def helped(markets: Iterable[PreparedMarket]) -> Iterator[None]:
    """Helpers end with it."""
    if workers() < _THREADS_A_HELPER:
        yield
        return
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    processes: list[subprocess.Popen[bytes]] = []
    has_ended = False

    def help_with(market: PreparedMarket, helper: int) -> None:
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            [*command, str(helper)], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=environment
        ) as process:
            processes.append(process)
            process.communicate(b"" if has_ended else cloudpickle.dumps(market))

    pool = ThreadPoolExecutor(helpers := workers() // _THREADS_A_HELPER)
    try:
        wanting = [market.detached() for market in markets if _is_worth_help(market)]
        for market in wanting:
            for helper in range(min(max(helpers // len(wanting), 1), _MOST_HELPERS)):
                pool.submit(help_with, market, helper)
        yield
    finally:
        has_ended = True
        pool.shutdown(wait=False, cancel_futures=True)
        for process in processes:
            process.kill()


def _is_worth_help(market: PreparedMarket) -> bool:
    sim_config = market.sim_config
    is_long = len(market.tuning_starts()) * sim_config.horizon >= _FEWEST_STEPS
    return is_long and len(sim_config.market) <= _MOST_ROWS and market.rule_cache.lacks("played")


if __name__ == "__main__":
    with workers_limited_to(_THREADS_A_HELPER):
        pickle.load(sys.stdin.buffer).work_out_rules(int(sys.argv[1]))
