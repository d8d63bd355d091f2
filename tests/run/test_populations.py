import json

import numpy as np
import pytest
import torch

from tests.support.command import TINY, assert_same_run, foxrl, python, train, verdict_in

SETTINGS = [*TINY, "engine=cpu", "agent.rounds=4"]


@pytest.fixture(scope="module")
def population(tmp_path_factory):
    folder = tmp_path_factory.mktemp("population")
    result = foxrl(*SETTINGS, "seed=5", "seeds=3", "agent.lr=[0.05,0.001]", f"hydra.run.dir={folder}")
    assert result.status == 0, result.err
    return folder, [verdict_in(folder / f"members/{index}") for index in range(6)], result.out


def test_a_member_is_the_lone_run_of_its_seed_and_settings(population, tmp_path):
    folder, members, _ = population
    assert [(member["lr"], member["seed"]) for member in members] == [
        (lr, seed) for lr in (0.05, 0.001) for seed in (5, 6, 7)
    ]
    lone = train(tmp_path / "lone", *SETTINGS, "seed=6", "agent.lr=0.001", "explain=false")
    assert members[4] | {"explanation": None} == lone
    assert sum(bool(member["explanation"]) for member in members) == 1
    for name in ("metrics.csv", "blotter.csv"):
        assert (folder / "members/4" / name).read_bytes() == (tmp_path / "lone" / name).read_bytes()


def test_the_verdict_pools_the_seeds_of_the_settings_that_won_on_validation(population):
    folder, members, printed = population
    pooled = verdict_in(folder)
    chosen = max(
        members[:3], members[3:], key=lambda seeds: sum(member["validation_mean"] for member in seeds)
    )
    assert pooled["population"]["chosen"] == {"agent.lr": chosen[0]["lr"]}
    assert pooled["test"]["policy"]["mean"] == pytest.approx(
        np.mean([member["test"]["policy"]["mean"] for member in chosen])
    )
    assert pooled["steps"] == sum(member["steps"] for member in members)
    assert set(pooled) == set(members[0])
    assert "of 3 seeds pass" in printed and f"agent.lr={chosen[0]['lr']}," in printed


def test_the_checkpoint_is_the_best_member_on_validation(population, tmp_path):
    folder, members, _ = population
    about = verdict_in(folder)["population"]
    best = verdict_in(folder / about["best_member"])
    assert best["validation_mean"] == max(
        member["validation_mean"] for member in members if member["lr"] == best["lr"]
    )
    for index, (run, wanted) in enumerate([(folder, best), (folder / "members/2", members[2])]):
        assert foxrl("evaluate", run, f"hydra.run.dir={tmp_path / str(index)}").status == 0
        assert verdict_in(tmp_path / str(index))["test"] == wanted["test"]


def test_dropping_the_members_blotters_changes_no_verdict(population, tmp_path):
    folder = population[0]
    settings = [*SETTINGS, "seed=5", "seeds=3", "agent.lr=[0.05,0.001]", "member_blotters=false"]
    assert train(tmp_path, *settings) == verdict_in(folder)
    assert verdict_in(tmp_path / "members/4") == verdict_in(folder / "members/4")
    assert not list(tmp_path.glob("members/*/blotter.csv"))


@pytest.mark.slow
@pytest.mark.parametrize("task", ["trade", pytest.param("execute", marks=pytest.mark.long)])
def test_more_cores_and_cached_rules_give_the_same_run(tmp_path, task):
    settings = [*SETTINGS, f"task={task}", "seeds=4", "loader.events=400", "horizon=10"]
    for name, cores in (("alone", 1), ("threaded", 4)):
        command = (
            f"import foxrl.cores; foxrl.cores.usable_cores = lambda: {cores}; "
            "from foxrl.cli.main import main; raise SystemExit(main())"
        )
        result = python(
            "-c", command, *settings, f"hydra.run.dir={tmp_path / name}", XDG_CACHE_HOME=str(tmp_path)
        )
        assert result.status == 0, result.err
    assert_same_run(tmp_path / "alone", tmp_path / "threaded")


def test_members_stop_one_by_one(tmp_path):
    settings = [*SETTINGS, "agent.rounds=8", "agent.validate_every=1", "seeds=4", "head.init_gain=1"]
    train(tmp_path / "whole", *settings, "agent.rounds=1")
    firsts = sorted(verdict_in(tmp_path / f"whole/members/{index}")["validation_mean"] for index in range(4))
    listed = train(tmp_path / "run", *settings, f"stop_at={firsts[-1]}")["population"]["members"]
    assert min(member["steps"] for member in listed) == 8 * 20 < max(member["steps"] for member in listed)


def test_a_gymnasium_task_takes_seeds(tmp_path):
    brief = ["agent.rounds=1", "agent.updates_per_round=2", "test_episodes=10", "validation_episodes=2"]
    verdict = train(tmp_path, "task=gym", "engine=cpu", "seeds=2", *brief)
    assert json.loads((tmp_path / "members/1/verdict.json").read_text())["seed"] == 1
    assert verdict["population"]["seeds"] == 2


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["seeds=0"], "seeds"),
        (["seeds=600", "agent.gamma=[0.9,0.95]"], "1,200 members"),
        (["seeds=1000000000"], "at most 1,024"),
        (["agent.gamma=[]"], "one or more"),
        (["agent.gamma=[0.9,0.9]"], "each once"),
        (["agent.gamma=[0.9,7]"], "agent.gamma"),
        (["encoder.width=[16,32]"], "-m"),
        (["precision=half"], "precision"),
    ],
)
def test_bad_populations_are_refused(tmp_path, overrides, words):
    result = foxrl(*SETTINGS, *overrides, f"hydra.run.dir={tmp_path / 'run'}")
    assert result.status == 2 and words in result.err, result.err
    assert not (tmp_path / "run").exists()


def test_running_out_of_gpu_memory_says_what_to_lower(tmp_path, monkeypatch):
    def refuse(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 200.00 GiB.")

    monkeypatch.setattr("foxrl.learn.dqn.rounds.eager.Replay", refuse)
    result = foxrl(*SETTINGS, f"hydra.run.dir={tmp_path / 'run'}")
    assert result.status == 2 and "Out of GPU memory" in result.err and "agent.replay_episodes" in result.err
