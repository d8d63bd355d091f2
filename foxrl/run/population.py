"""The steps of a run that need torch. A lone policy is a population of one."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from foxrl.backtest.networks import Candidate
from foxrl.config.idle import warn_of_idle_settings
from foxrl.config.job import JobConfig
from foxrl.judge.evidence import Evidence
from foxrl.judge.pooling import JudgedRun, best_member
from foxrl.judge.verdict import verdict_on
from foxrl.learn.agent import Policy
from foxrl.learn.checkpoint import Stored, policies_in, read_checkpoint
from foxrl.learn.engines.base import Engine
from foxrl.learn.plan import members_of
from foxrl.learn.torch_state import callers_torch_kept
from foxrl.messages import now_doing
from foxrl.problems.base import open_problem
from foxrl.problems.instruments import Prepared
from foxrl.run.training import Training
from foxrl.run.writing import terms_of, write_beginning
from foxrl.store.folder import BLOTTER, CHECKPOINT, MEMBERS, PROVENANCE, RunFolder, read_provenance
from foxrl.store.provenance import check_unchanged, name_changed_files, provenance

log = logging.getLogger(__name__)


class StoredPolicy(NamedTuple):
    """Of one member, as read back from disk, since what is judged must be what was stored."""

    trained: Policy
    untrained: Policy
    keys: dict[str, Any]  # for verdict.json


class Population:
    def __init__(self, job: JobConfig, folder: Path, prepared: Prepared, trained: Stored | None) -> None:
        self._job, self._folder, self._trained = job, folder, trained
        self._symbols = list(prepared)
        with ExitStack() as held:
            held.enter_context(callers_torch_kept(job.config.settings.compute))
            self._members = members_of(job, next((own.plugins for own in prepared.values()), None))
            self._plan = plan = self._members[0].plan
            if plan.config.preset and not trained:
                log.info("Preset: %s", plan.config.preset)
            log.info("Engine: %s, because %s", plan.engine, plan.engine_reason)
            self._problem = open_problem(plan, trained, prepared)
            held.callback(self._problem.close)
            self.close = held.pop_all().close
        count = len(self._members)
        self._names = (
            [f"{MEMBERS}/{index}" for index in range(count)] if count > 1 and not job.folds else ["."]
        )
        self._engine: Engine | None = None

    def begin(self, folder: RunFolder) -> None:
        """Claims the folder, and records what the run comes from. A resumed run must come from the same."""
        plan, problem, is_resumed = self._plan, self._problem, folder.has_begun
        warn_of_idle_settings(plan.config, self._job.overridden, plan.engine, problem.provides)
        origins = provenance(plan.config, problem.origins(), bool(self._trained))
        is_corrected = is_resumed and check_unchanged(read_provenance(folder.path), origins)
        folder.claim()
        if is_corrected or not is_resumed:
            for name, member in zip(self._names, self._members, strict=False):
                if name != ".":
                    write_beginning(folder.path / name, member.plan.config.to_store(), origins, problem.files)
            write_beginning(folder.path, self._job.to_store(), origins, problem.files)
        if self._trained:
            name_changed_files(self._trained["run"] / PROVENANCE, origins)

    def judged(self, load_seconds: float) -> list[JudgedRun]:
        policies = self.evaluated(self._trained) if self._trained else self.train()
        return self.judge(policies, self.test(policies), load_seconds)

    def train(self) -> list[StoredPolicy]:
        plans = [member.plan for member in self._members]
        folders = [self._folder / name for name in self._names]
        training = Training(plans, self._problem)
        summaries, self._engine = training.fit(self._folder, folders), training.engine
        return [
            StoredPolicy(*policies_in(read_checkpoint(folder / CHECKPOINT), plan), summary)
            for plan, folder, summary in zip(plans, folders, summaries, strict=True)
        ]

    def evaluated(self, trained: Stored) -> list[StoredPolicy]:
        policy, untrained = policies_in(trained, self._plan)
        if len(self._symbols) == 1:
            policy = policy.on(*self._symbols)
        return [StoredPolicy(policy, untrained, {"evaluation_of": str(trained["run"])})]

    def test(self, policies: Sequence[StoredPolicy]) -> list[Evidence]:
        log.info(
            "Testing the best checkpoint%s on held-out episodes", " of each member" * (len(policies) > 1)
        )
        now_doing("testing")
        config, network = self._plan.config, policies[0].trained.network
        engine = self._engine or self._problem.engine(network)

        @cache
        def engine_with(selector: str) -> Engine:
            return (
                engine if selector == config.name_in("selector") else self._problem.engine(network, selector)
            )

        has_blotters, candidates = len(policies) == 1 or config.settings.backtest.member_blotters, []
        for (policy, untrained, _), member, name in zip(policies, self._members, self._names, strict=True):
            variants = {
                variant: (policy._replace(network=changed), engine_with(selector))
                for variant, (changed, selector) in member.plan.agent.variants(policy.network).items()
            }
            blotter = self._folder / name / BLOTTER if has_blotters else None
            candidates.append(Candidate(policy, untrained, variants, blotter))
        return self._problem.backtest(engine, candidates)

    def judge(
        self, policies: Sequence[StoredPolicy], found: Sequence[Evidence], load_seconds: float
    ) -> list[JudgedRun]:
        config, judged = self._plan.config, []
        facts = self._problem.facts()
        for (plan, varied), name, policy, evidence in zip(
            self._members, self._names, policies, found, strict=True
        ):
            terms = policy.keys | facts | terms_of(plan.config, self._plan.engine, load_seconds)
            judged.append(JudgedRun(name, varied, verdict_on(evidence, terms), evidence))
        if config.settings.backtest.explain and not self._trained:
            now_doing("finding which inputs the policy relies on")
            best = best_member(judged)
            best.verdict.explanation = self._problem.explain(policies[self._names.index(best.folder)].trained)
        return judged
