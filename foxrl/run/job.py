"""One run: check, load, train, judge, write. Or the same for a policy that is already trained."""

import gc
import logging
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
import yaml

from foxrl.errors import FoxrlError
from foxrl.files import write_whole
from foxrl.judge.pooling import Judged, pool
from foxrl.judge.verdict import PLUGIN_KEYS, judge
from foxrl.learn.agent import Policy
from foxrl.learn.engines.base import Engine
from foxrl.run.checkpoint import Stored, policies_in, read_checkpoint
from foxrl.run.folder import CHECKPOINT, MEMBERS, VERDICT, RunFolder, write_json
from foxrl.run.held_out import Candidate
from foxrl.run.plan import Plan
from foxrl.run.population import Member, members_of
from foxrl.run.provenance import provenance
from foxrl.run.training import Training
from foxrl.run.world import World, open_world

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
            verdicts = _run(config, folder, overridden, trained)
    finally:
        gc.collect()  # Lightning's objects form cycles, which would hold GPU memory into a sweep's next job
    for path, verdict in verdicts.items():
        verdict["warnings"] = warnings
        write_json(path / VERDICT, verdict)
    return verdicts[folder.path]


def _run(
    config: Mapping[str, Any], folder: RunFolder, overridden: Collection[str], trained: Stored | None
) -> dict[Path, dict[str, Any]]:
    """The verdict for each folder. That of the whole run comes last, since it marks the run as finished."""
    members = members_of(config)
    plan = members[0].plan
    log.info("Engine: %s, because %s", plan.engine, plan.engine_reason)
    torch.set_num_threads(plan.settings.threads or 1)
    began = time.perf_counter()
    with closing(open_world(plan, trained)) as world:
        plan.check_overrides(overridden, world.provides)
        origins = provenance(plan, world.origins())  # it reads an agent's dataset, which may be refused
        folder.claim()
        homes = (
            [folder.path / MEMBERS / str(index) for index in range(len(members))]
            if members[1:]
            else [folder.path]
        )
        for path, own in (
            {home: member.plan.config for home, member in zip(homes, members, strict=True)}
            | {folder.path: config}
        ).items():
            _describe(path, own, origins, world)
        facts = world.facts() | {
            "load_seconds": time.perf_counter() - began,
            "engine": plan.engine,
            "task": plan.config["plugins"]["task"],
            "seed": plan.settings.seed,
            "strict": plan.settings.strict,
            "phase": plan.config["plugins"].get("experiment") or "train",
            "population": None,
        }
        if trained:
            return {folder.path: _evaluate(plan, world, trained, folder.path) | facts}
        judged = _train(members, world, homes, facts)
    verdicts = {home: dict(own.verdict) for home, own in zip(homes, judged, strict=True)}
    if members[1:]:
        pooled = verdicts[folder.path] = pool(judged)
        write_whole(
            folder.path / CHECKPOINT,
            (folder.path / pooled["population"]["best_member"] / CHECKPOINT).read_bytes(),
        )
    return verdicts


def _describe(folder: Path, config: Mapping[str, Any], origins: Mapping[str, Any], world: World) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    settings = yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True)
    for name, text in {"config.yaml": settings, **world.files}.items():
        write_whole(folder / name, text)
    write_json(folder / "provenance.json", origins)


def _train(
    members: Sequence[Member], world: World, homes: Sequence[Path], facts: dict[str, Any]
) -> list[Judged]:
    training = Training([member.plan for member in members], world)
    summaries = training.fit(homes)
    # What is judged is what was stored.
    stored = [
        (member.plan, policies_in(read_checkpoint(home / CHECKPOINT), member.plan), home)
        for member, home in zip(members, homes, strict=True)
    ]
    candidates = candidates_of(world, training.engine, stored)
    judged = []
    for index, evidence in enumerate(world.examine(training.engine, candidates)):
        (plan, varied), network = members[index], candidates[index].policy.network
        verdict = judge(evidence) | PLUGIN_KEYS | summaries[index] | facts | {"seed": plan.settings.seed}
        for part in (*plan.parts.values(), network.encoder, network.head):
            verdict |= getattr(part, "summary", dict)()
        judged.append(Judged(f"{MEMBERS}/{index}", varied, verdict, evidence))
    return judged


def _evaluate(plan: Plan, world: World, trained: Stored, folder: Path) -> dict[str, Any]:
    policies = policies_in(trained, plan)
    engine = world.engine(policies[0].network)
    (evidence,) = world.examine(engine, candidates_of(world, engine, [(plan, policies, folder)]))
    return judge(evidence) | {"evaluation_of": str(trained["run"])}


def candidates_of(
    world: World, engine: Engine, stored: Sequence[tuple[Plan, tuple[Policy, Policy], Path]]
) -> list[Candidate]:
    """Of each member's plan, its policy after and before training, and its folder."""
    log.info("Testing the best checkpoint%s on held-out episodes", " of each member" * (len(stored) > 1))
    first_plan, (first, _), _ = stored[0]

    @cache
    def engine_with(selector: str) -> Engine:
        return (
            engine
            if selector == first_plan.config["plugins"]["selector"]
            else world.engine(first.network, selector)
        )

    candidates = []
    for plan, (policy, untrained), folder in stored:
        policy.network.to(engine.device)
        untrained.network.to(engine.device)
        variants = {
            name: (policy._replace(network=network), engine_with(selector))
            for name, (network, selector) in plan.parts["agent"].variants(policy.network).items()
        }
        candidates.append(Candidate(policy, untrained, variants, folder))
    return candidates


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
        # On the CPU, and outside its allocator, torch reports it as a plain RuntimeError.
        if not isinstance(error, MemoryError) and not re.search("allocate memory|out of memory", str(error)):
            raise
        where = "GPU memory" if "out of memory" in str(error) else "memory"  # the words are CUDA's
        raise FoxrlError(
            f"Out of {where}. The replay takes most: it grows with seeds, agent.replay_episodes (for the "
            "flow map, agent.demonstrations and agent.replay_steps) and horizon, so lower one of those. If "
            "that does not help, lower agent.episodes_per_round, agent.batch_size or test_episodes."
        ) from error
