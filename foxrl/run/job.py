"""One run: check, load, train, judge, write. Or the same for a policy that is already trained."""

import gc
import logging
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import torch
import yaml

from foxrl.errors import FoxrlError
from foxrl.files import write_whole
from foxrl.judge.verdict import PLUGIN_KEYS
from foxrl.learn.agent import Policy, Validation, Workbench
from foxrl.learn.engines.base import Engine
from foxrl.run.checkpoint import Stored, policies_in, read_checkpoint, save_policy, stored_policy
from foxrl.run.folder import CHECKPOINT, VERDICT, RunFolder
from foxrl.run.plan import Plan, build_network
from foxrl.run.provenance import provenance
from foxrl.run.training import fit
from foxrl.run.world import World, open_world
from foxrl.sim.draws import Stream, stream_key

log = logging.getLogger(__name__)


def run_job(
    config: Mapping[str, Any],
    folder: RunFolder,
    overridden: Collection[str] = (),
    trained: Stored | None = None,
) -> dict[str, Any]:
    """Returns what it wrote to verdict.json. With `trained`, from `find_checkpoint`, it only judges."""
    try:
        with _collected_warnings() as warnings, _memory_errors_explained():
            verdict = _run(Plan(config), folder, overridden, trained) | {"warnings": warnings}
    finally:
        gc.collect()  # Lightning's objects form cycles, which would hold GPU memory into a sweep's next job
    folder.write_json(VERDICT, verdict)
    return verdict


def _run(
    plan: Plan, folder: RunFolder, overridden: Collection[str], trained: Stored | None
) -> dict[str, Any]:
    log.info("Engine: %s, because %s", plan.engine, plan.engine_reason)
    torch.set_num_threads(plan.settings.threads)
    began = time.perf_counter()
    with closing(open_world(plan, trained)) as world:
        plan.warn_of_idle_overrides(overridden, world.provides)
        folder.claim()
        settings = yaml.safe_dump(dict(plan.config), sort_keys=False, allow_unicode=True)
        for name, text in {"config.yaml": settings, **world.files}.items():
            write_whole(folder.path / name, text)
        folder.write_json("provenance.json", provenance(plan, world.origins()))
        facts = {
            "load_seconds": time.perf_counter() - began,
            "engine": plan.engine,
            "task": plan.config["plugins"]["task"],
            "seed": plan.settings.seed,
            "strict": plan.settings.strict,
            "phase": plan.config["plugins"].get("experiment") or "train",
        }
        verdict = _evaluate(world, trained, folder.path) if trained else _train(plan, world, folder.path)
        return verdict | facts


def _train(plan: Plan, world: World, folder: Path) -> dict[str, Any]:
    settings, agent, controller = plan.settings, plan.parts["agent"], plan.parts["controller"]
    began = time.perf_counter()
    torch.manual_seed(stream_key(settings.seed, Stream.WEIGHTS))
    network = build_network(plan.config, len(world.inputs), world.actions).eval()
    engine = world.engine(network)
    about = {
        "config": dict(plan.config),
        "started_in": str(Path.cwd()),
        "inputs": list(world.inputs),
        "actions": world.actions,
        "untrained": stored_policy(Policy(network, controller.threshold, controller.attenuation)),
        **world.for_checkpoint(),
    }
    validation = Validation(
        engine,
        *world.validation(),
        settings.stop_at,
        on_best=lambda best: save_policy(folder / CHECKPOINT, best, about),
    )
    network.to(engine.device)
    agent.prepare(Workbench(engine, network, controller, world.course(), validation, settings.seed))
    compiled = time.perf_counter()

    fit(agent, engine.device, folder)
    timings = {"compile_seconds": compiled - began, "train_seconds": time.perf_counter() - compiled}

    # What is judged is what was stored.
    verdict = _judge(world, engine, *policies_in(read_checkpoint(folder / CHECKPOINT)), folder)
    verdict |= {"validation_mean": validation.best_mean, "steps": agent.steps} | timings | PLUGIN_KEYS
    for part in (*plan.parts.values(), network.encoder, network.head):
        verdict |= getattr(part, "summary", dict)()
    return verdict


def _evaluate(world: World, trained: Stored, folder: Path) -> dict[str, Any]:
    policy, untrained = policies_in(trained)
    verdict = _judge(world, world.engine(policy.network), policy, untrained, folder)
    return verdict | {"evaluation_of": str(trained["run"])}


def _judge(world: World, engine: Engine, policy: Policy, untrained: Policy, folder: Path) -> dict[str, Any]:
    log.info("Testing the best checkpoint on held-out episodes")
    for each in (policy, untrained):
        each.network.to(engine.device)
    return world.judge(engine, policy, untrained, folder)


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
