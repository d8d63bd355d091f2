"""Microseconds from a record to its decision, on one core. Every decision counts, from the first on.

    python -m benchmarks.live FILE

FILE is a DBN file of MBP-10 or MBO. The peer is onnxruntime with the same policy's export. It has the easier
job: it gets its inputs ready made, and keeps no book and no orders.
"""

import argparse
import logging
import os
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import databento
import numpy as np
import onnxruntime
import torch

import foxrl
from foxrl.market.recognising import loader_for

CLOCK_NS = 500_000_000
BRIEF = ["engine=cpu", "horizon=60", "test_episodes=64", "stress_episodes=0", "explain=false"]
LIVELY = ["agent.rounds=2", "head.init_gain=3", "agent.lr=1e-5"]  # so that it sends many orders
POLICIES = {
    "DQN": LIVELY,
    "DQN, C51 and Mamba-2": [*LIVELY, "head=c51", "encoder=mamba2"],
    "DQN, on a clock": [*LIVELY, f"loader.snapshot_interval={CLOCK_NS}ns"],
    "DQN, parent orders": [*LIVELY, "task=execute", "task.lots=20", "actions=desk"],
    "DQN, quotes": [*LIVELY, "task=quote", "agent.imitation=0"],
    "PPO": ["agent=ppo", "agent.rounds=2"],
    "PPO, parent orders": ["agent=ppo", "agent.rounds=2", "task=execute", "task.lots=20", "actions=desk"],
    "flow map": ["agent=flowmap", "agent.offline_updates=20", "agent.online_rounds=1"],
}
MODES = {
    "": {"paper": False},
    "  feed_shows_ours=False": {"paper": False, "feed_shows_ours": False},
    "  on paper": {"paper": True},
}


def calls(policy: Any, records: list[Any], ticks: bool) -> Iterator[tuple[Any, Any]]:
    """On a clock, a timer fires at each row's time."""
    timer_ns = (records[0].ts_recv // CLOCK_NS + 1) * CLOCK_NS
    for record in records:
        while ticks and timer_ns < record.ts_recv:
            yield policy.tick, timer_ns
            timer_ns += CLOCK_NS
        yield policy.feed, record


def decide(run: foxrl.Run, records: list[Any], **terms: bool) -> tuple[list[int], list[int], list[Any]]:
    """The nanoseconds of calls with a decision and of the others, and the decisions."""
    policy, deciding, others, decisions = foxrl.load_policy(run, **terms), [], [], []
    policy.start()
    for call, argument in calls(policy, records, isinstance(run.verdict["data"]["snapshot_interval"], str)):
        began = time.perf_counter_ns()
        decision = call(argument)
        (deciding if decision else others).append(time.perf_counter_ns() - began)
        if not decision:
            continue
        decisions.append(np.array(list(decision.state.values())))
        requests = list(decision.requests)
        for request in requests:  # an exchange at which only market orders fill
            if request.kind == "market":
                requests += policy.filled(request.order_id, request.lots)
            elif request.kind == "cancel":
                requests += policy.cancelled(request.order_id)
        if not policy.is_active:
            policy.start()
    return deciding, others, decisions


def in_onnxruntime(run: foxrl.Run, states: list[Any]) -> list[int]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session, times = onnxruntime.InferenceSession(run.export(), options), []
    inputs = {part.name: np.ones(part.shape, np.float32) for part in session.get_inputs()}
    for state in states:
        began = time.perf_counter_ns()
        inputs["memory"] = session.run(["action", "next_memory"], inputs | {"state": state})[1]
        times.append(time.perf_counter_ns() - began)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    path = parser.parse_args().file
    records = list(databento.DBNStore.from_file(path))
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.getLogger("foxrl").addHandler(logging.FileHandler(os.devnull))
    data = [f"loader={loader_for(path)}", f"loader.path={path}", "loader.snapshot_interval=10"]
    print(f"{'':30}{'count':>7}{'first':>7}{'median':>7}{'99%':>7}{'most':>7}{'others':>7}{'peer, 99%':>10}")
    for name, settings in POLICIES.items():
        with tempfile.TemporaryDirectory() as folder:
            run = foxrl.train([*BRIEF, *data, *settings], folder, quiet=True)
            for label, terms in MODES.items():
                deciding, others, states = decide(run, records, **terms)
                figures = [deciding[0], *np.percentile(deciding, [50, 99, 100]), np.median(others)]
                row = "".join(f"{nanoseconds / 1000:7.0f}" for nanoseconds in figures)
                peer = "" if label else f"{np.percentile(in_onnxruntime(run, states), 99) / 1000:10.0f}"
                print(f"{label or name:30}{len(deciding):7}{row}{peer}", flush=True)


if __name__ == "__main__":
    main()
