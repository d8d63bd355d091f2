"""One run: check, load, train, judge, write."""

import gc
import logging
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
import yaml

from foxrl.errors import FoxrlError
from foxrl.files import write_whole
from foxrl.judge import verdict as verdict_format
from foxrl.learn.agent import Policy, Validation, Workbench
from foxrl.market.records import NANO, utc
from foxrl.run.checkpoint import load_policy, save_policy
from foxrl.run.folder import CHECKPOINT, VERDICT, RunFolder
from foxrl.run.held_out import judge_on_test_span
from foxrl.run.plan import Plan, build_network
from foxrl.run.provenance import provenance
from foxrl.run.training import fit
from foxrl.run.world import World, load_world
from foxrl.sim.draws import Stream, stream_key
from foxrl.sim.orders import Order

log = logging.getLogger(__name__)


def run_job(config: Mapping[str, Any], folder: RunFolder, overridden: Collection[str] = ()) -> dict[str, Any]:
    """Returns what it wrote to verdict.json."""
    try:
        with _collected_warnings() as warnings, _memory_errors_explained():
            verdict = _run(Plan(config), folder, overridden) | {"warnings": warnings}
    finally:
        gc.collect()  # Lightning's objects form cycles, which would hold GPU memory into a sweep's next job
    folder.write_json(VERDICT, verdict)
    return verdict


def _run(plan: Plan, folder: RunFolder, overridden: Collection[str]) -> dict[str, Any]:
    settings, agent = plan.settings, plan.parts["agent"]
    log.info("Engine: %s, because %s", plan.engine.name, plan.engine_reason)
    torch.set_num_threads(settings.threads)
    began = time.perf_counter()

    world = load_world(plan)
    environment, splits = world
    plan.warn_of_idle_overrides(overridden, world.provides)
    folder.claim()
    write_whole(
        folder.path / "config.yaml", yaml.safe_dump(dict(plan.config), sort_keys=False, allow_unicode=True)
    )
    folder.write_json("provenance.json", provenance(plan, environment.market))
    loaded = time.perf_counter()

    torch.manual_seed(stream_key(settings.seed, Stream.WEIGHTS))
    network = build_network(plan.config, len(environment.inputs), len(environment.orders)).eval()
    engine = plan.engine(environment, network, plan.parts["selector"])
    controller = plan.parts["controller"]
    untrained = Policy(deepcopy(network.to(engine.device)), controller.threshold, controller.attenuation)
    validation = Validation(
        engine,
        splits.validation.spread_starts(settings.validation_episodes),
        settings.stop_at,
        on_best=lambda best: save_policy(folder.path / CHECKPOINT, best, plan.config, environment),
    )
    agent.prepare(Workbench(engine, network, controller, splits.train, validation, settings.seed))
    compiled = time.perf_counter()

    fit(agent, engine.device, folder.path)
    timings = {
        "load_seconds": loaded - began,
        "compile_seconds": compiled - loaded,
        "train_seconds": time.perf_counter() - compiled,
    }

    log.info("Testing the best checkpoint on held-out rows")
    # What is judged is what was stored.
    policy = load_policy(folder.path / CHECKPOINT, engine.device)
    verdict = {"format": verdict_format.FORMAT} | judge_on_test_span(plan, world, engine, policy, untrained)
    verdict |= {"validation_mean": validation.best_mean, "steps": agent.steps} | timings | _facts(plan, world)
    verdict |= verdict_format.PLUGIN_KEYS
    for part in (*plan.parts.values(), network.encoder, network.head):
        verdict |= getattr(part, "summary", dict)()
    return verdict


def _facts(plan: Plan, world: World) -> dict[str, Any]:
    environment, market = world.environment, world.environment.market
    row_ns = market.row_ns
    return {
        "engine": plan.engine.name,
        "seed": plan.settings.seed,
        "strict": plan.settings.strict,
        "phase": plan.config["plugins"].get("experiment") or "train",
        "horizon": environment.horizon,
        "fee_ticks": plan.settings.fee_ticks,
        "latency_us": plan.settings.latency_us,
        "pruned_actions": len(environment.orders) < len(Order),
        "n_allowed_actions": len(environment.orders),
        "data": {
            "name": market.feed.name,
            "synthetic": market.feed.synthetic,
            "tick": market.feed.tick_nano / NANO,
            "tick_value": market.feed.tick_value,
            "currency": market.feed.currency,
            "contracts": [{"symbol": symbol, "from": since} for symbol, since in market.feed.contracts],
            "skipped_files": dict(market.feed.skipped),
            "has_alpha": market.has_alpha,
            "own_features": list(market.signals.columns),
            "rows": len(market),
            **{
                name: {
                    "rows": len(span.rows),
                    "from": utc(row_ns[span.rows[0]]),
                    "to": utc(row_ns[span.rows[-1]]),
                }
                for name, span in world.splits._asdict().items()
            },
        },
    }


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    messages: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            messages.append(record.getMessage())

    handler = Collector(logging.WARNING)
    logging.getLogger("foxrl").addHandler(handler)
    try:
        yield messages
    finally:
        logging.getLogger("foxrl").removeHandler(handler)


@contextmanager
def _memory_errors_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On the CPU, torch reports it as a plain RuntimeError.
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(
            error
        ):
            raise
        raise FoxrlError(
            "Out of memory. Lower agent.replay_episodes, agent.episodes_per_round, agent.batch_size, "
            "test_episodes or horizon, or load less data."
        ) from error
