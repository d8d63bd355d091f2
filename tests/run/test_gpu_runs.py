"""Whole runs on a GPU."""

import pytest
import torch

from foxrl.testing import check_plugin
from tests.support.command import (
    TINY,
    TINY_FLOW,
    assert_same_run,
    foxrl,
    install_plugin,
    killed,
    python,
    train,
    verdict_in,
)

pytestmark = pytest.mark.gpu

MAMBA = ["head=c51", "encoder=mamba2"]


@pytest.mark.parametrize("engine", ["fused", "step"])
@pytest.mark.parametrize("plugins", [MAMBA, ["head=scalar"]], ids=["c51", "scalar"])
def test_jobs_of_a_sweep_equal_a_lone_run(tmp_path, engine, plugins):
    overrides = [*TINY, *plugins, f"engine={engine}", "agent.updates_per_round=30"]
    lone = train(tmp_path / "lone", *overrides)
    assert foxrl(*overrides, "-m", "seed=0,1,0", f"hydra.sweep.dir={tmp_path}").status == 0
    assert verdict_in(tmp_path / "0") == verdict_in(tmp_path / "2") == lone != verdict_in(tmp_path / "1")
    assert (lone["engine"], lone["learner"]) == (engine, {"fused": "fused", "step": "torch"}[engine])


@pytest.mark.parametrize("engine", ["fused", "step"])
def test_a_member_equals_a_lone_run(tmp_path, engine):
    overrides = [*TINY, *MAMBA, f"engine={engine}", "explain=false"]
    train(tmp_path / "all", *overrides, "seeds=3", "agent.gamma=[0.5,0.9]")
    assert verdict_in(tmp_path / "all/members/4") == train(
        tmp_path / "lone", *overrides, "seed=1", "agent.gamma=0.9"
    )


def test_running_out_of_memory_says_what_to_lower(tmp_path):
    huge = ["seeds=64", "agent.rounds=100000", "agent.episodes_per_round=64", "agent.replay_episodes=6000000"]
    result = foxrl(*TINY, *MAMBA, *huge, "engine=fused", f"hydra.run.dir={tmp_path / 'huge'}")
    assert result.status == 2 and "Out of GPU memory" in result.err and "agent.replay_episodes" in result.err
    assert train(tmp_path / "next", *TINY, *MAMBA, "engine=fused")["learner"] == "fused"


@pytest.mark.parametrize("engine", ["fused", "step"])
def test_memory_stays_flat_over_twenty_jobs(tmp_path, engine):
    allocated = []
    for seed in range(20):
        train(tmp_path / str(seed), *TINY, *MAMBA, f"engine={engine}", f"seed={seed}")
        allocated.append((torch.cuda.memory_allocated(), torch.cuda.memory_reserved()))
    assert allocated[-1][0] == allocated[1][0]
    assert allocated[-1][1] <= allocated[4][1]


def test_the_first_round_agrees_across_engines(tmp_path):
    """They share their random streams, so the same weights play the same episodes."""
    settings = [*TINY, *MAMBA, "precision=float32"]
    verdicts = [train(tmp_path / name, *settings, f"engine={name}") for name in ("cpu", "fused", "step")]
    assert (
        verdicts[0]["test"]["untrained"]
        == verdicts[1]["test"]["untrained"]
        == verdicts[2]["test"]["untrained"]
    )
    first_rounds = [(tmp_path / v["engine"] / "metrics.csv").read_text().splitlines()[1] for v in verdicts]
    assert len({tuple(line.split(",")[:4]) for line in first_rounds}) == 1


def test_a_torch_only_encoder_trains_on_the_step_engine(tmp_path, site):
    source = "from tests.support.parts import TorchOnlyGru as Plugin"
    install_plugin(site, "gpu_gru", "encoder", "gru", source, "width: 32")
    settings = ["encoder=gru", "actions=pruned", "loader.events=60000", "horizon=200", "agent.rounds=10"]
    verdict = train(tmp_path / "run", *settings)
    assert (verdict["engine"], verdict["verdict"]) == ("step", "pass")
    refused = foxrl(*settings, "engine=fused", f"hydra.run.dir={tmp_path / 'fused'}")
    assert refused.status == 2 and "encoder=gru has no device header" in refused.err


def test_the_real_es_hour_trains_fused(tmp_path, real_data):
    data = ["loader=mbp10", f"loader.path={real_data / 'es'}", "loader.snapshot_interval=10", "horizon=60"]
    verdict = train(tmp_path, *MAMBA, *data, "actions=pruned", "engine=fused")
    assert verdict["engine"] == "fused" and verdict["return_vs_random_ema"] > 0


@pytest.mark.parametrize("engine", ["fused", "step"])
@pytest.mark.parametrize("fill", ["fill.model=probabilistic", "fill=fitted"])
def test_a_parent_order_trains_and_is_judged_alike_on_the_cpu(tmp_path, engine, fill):
    verdict = train(tmp_path / "run", *TINY, *MAMBA, "task=execute", "task.lots=20", fill, f"engine={engine}")
    assert (
        foxrl("evaluate", tmp_path / "run", "engine=cpu", f"hydra.run.dir={tmp_path / 'again'}").status == 0
    )
    assert verdict["test"]["policy"] == pytest.approx(
        verdict_in(tmp_path / "again")["test"]["policy"], abs=0.01
    )


def test_a_gymnasium_environment_trains_on_the_step_engine(tmp_path):
    verdict = train(tmp_path, "task=gym", "agent.rounds=12", "test_episodes=20")
    assert (verdict["engine"], verdict["verdict"]) == ("step", "pass")


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports",
    ["import pycuda.driver; pycuda.driver.init(); import torch", "import torch; torch.ones(1).cuda()"],
)
def test_either_import_order(tmp_path, imports):
    arguments = [*TINY, *MAMBA, "engine=fused"]
    run = f"{imports}; from foxrl.cli.main import main; raise SystemExit(main())"
    result = python("-c", run, *arguments, f"hydra.run.dir={tmp_path / 'new'}")
    assert result.status == 0 and "PyCUDA" not in result.err, result.err
    assert verdict_in(tmp_path / "new") == train(tmp_path / "here", *arguments)


def test_importing_everything_makes_no_context():
    script = (
        "import torch, foxrl.run.job; from foxrl import registry\n"
        "[plugin.load() for slot in registry.SLOTS for plugin in registry.installed(slot)]\n"
        "assert not torch.cuda.is_initialized() and not torch._C._cuda_hasPrimaryContext(0)"
    )
    assert python("-c", script).status == 0


@pytest.mark.parametrize(
    "settings",
    [
        [
            *TINY,
            *MAMBA,
            "agent.rounds=8",
            "agent.replay_episodes=20",
            "controller=threshold_kelly",
            "task.lots=9",
        ],
        [*TINY, "head=quantile", "selector=noisy", "agent.rounds=8"],
        [*TINY, "selector=noisy", "engine=step", "agent.rounds=8"],
        [*TINY_FLOW, "agent.online_rounds=6"],
    ],
    ids=["fused", "noisy", "step", "flow map"],
)
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, settings):
    train(tmp_path / "whole", *settings, "checkpoint_every_s=0")
    with killed(after_writes=3):
        foxrl(*settings, "checkpoint_every_s=0", f"hydra.run.dir={tmp_path / 'broken'}")
    assert "Resuming after" in foxrl("resume", tmp_path / "broken").err
    assert_same_run(tmp_path / "broken", tmp_path / "whole")
    assert foxrl("export", tmp_path / "broken").status == 0


@pytest.mark.slow  # so that the lone run tunes its rules in full, as the jobs do
def test_two_joblib_jobs_each_make_their_own_context(tmp_path):
    sweep = ["-m", *TINY, "seed=0,1", "hydra/launcher=joblib", f"hydra.sweep.dir={tmp_path}"]
    script = (
        "import sys, torch; from foxrl.cli.main import main; sys.exit(main() or torch.cuda.is_initialized())"
    )
    result = python("-c", script, *sweep)
    assert result.status == 0, result.err
    assert verdict_in(tmp_path / "1") == train(tmp_path / "lone", *TINY, "seed=1", "engine=fused")


@pytest.mark.parametrize(
    ("slot", "name"),
    [("encoder", "mamba2"), ("encoder", "mlp"), ("head", "quantile"), ("selector", "thompson")],
)
def test_the_built_in_headers_pass_the_contract_checks(slot, name):
    check_plugin(slot, name)
