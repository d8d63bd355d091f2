import os
import shlex
from pathlib import Path

import pytest

from foxrl import api
from tests.support.books import dbn_bytes, rough_books, zstd
from tests.support.command import BRIEF, TINY, foxrl, install_plugin


def refusal(*arguments):
    result = foxrl(*arguments)
    message = result.err[result.err.index("error: ") :]
    assert result.status == 2 and len(message) < 500 and not any(Path().rglob("verdict.json"))
    return message


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("encoder=mamba", "no encoder named 'mamba'. Did you mean mamba2?"),
        ("-m head=c51,c52", "no head named 'c52'"),
        ("experiment=smok", "Did you mean smoke?"),
        ("horizn=5", "no setting horizn. Did you mean horizon?"),
        ("heads=c51", "Did you mean head?"),
        ("agent.gama=0.9", "Did you mean agent.gamma?"),
        ("+agent.gama=0.9", "no setting agent.gama"),
        ("+horizn=5", "no setting horizn"),
        ("loader.path=data", "goes with loader=fxcache or loader=lobster or"),
        ("loader=mbp10", "loader.path has no value"),
        ("loader=mbp10 loader.path=", "loader.path= is not possible"),
        ("~horizon", "horizon has no value"),
        ("~encoder", "needs"),
        ("trian", "neither a command nor"),
        ("--fast", "unrecognized arguments: --fast"),
        ("=3", "Cannot read"),
        ("seed=1,2", "Add -m"),
        ("seed=${nothing}", "seed cannot be resolved"),
        ("horizon=0", "horizon=0 is not possible. It should be greater than or equal to 1"),
        ("horizon=1.5", "horizon=1.5 is not possible"),
        (f"agent.rounds={10**20}", "too large"),
        ("hydra.run.dir=", "hydra.run.dir has no value"),
        ("horizon=true", "should be a number"),
        ("horizon=null", "horizon=null is not possible"),
        ("fee_ticks=nan", "fee_ticks=nan is not possible"),
        ("latency_us=-1", "latency_us=-1"),
        ("engine=gpu", "'auto', 'fused', 'step' or 'cpu'"),
        ("loader.market=calm", "'clear', 'noisy', 'nosignal' or 'quoting'"),
        ("agent.gamma=1.5", "agent.gamma=1.5"),
        ("test_share=0.9", "no rows to train on"),
        ("head=c51 head.vmin=9", "must be below head.vmax"),
        ("head=c51 head.atoms=65", "head.atoms=65"),
        ("encoder=mamba2 encoder.heads=5", "multiple of encoder.heads"),
        ("task.lots=3 task.max_position=2", "is more than task.max_position=2"),
        (
            "loader.snapshot_interval=7s horizon=5min",
            "no multiple of loader.snapshot_interval=7s. Try horizon=294s",
        ),
        ("horizon=5min", "the rows are counted in events"),
        ("horizon=5m", "such as 500ms, 5s or 5min"),
        ("loader.snapshot_interval=0s", "above zero"),
        ("loader.snapshot_interval=1us horizon=1h", "the limit is 1,000,000"),
        ("task=gym horizon=5min", "has no clock"),
        ("maker_fee_ticks=-0.3", "plus taker_fee_ticks=0.25 is below zero"),
        ("impact=transient impact.half_life=60", "a length of time"),
        ("impact=transient impact.ticks_per_lot=-1", "greater than or equal to 0"),
        ("impact=none impact.half_life=5s", "goes with impact=auto or impact=transient"),
        ("task.benchmark=twap", "Choose best, or one of flat,"),
        ("test_from=tomorrow", "a date or a time"),
        ("test_from=2024-01-02 folds=2", "folds choose their own days"),
        ("agent.replay_episodes=3", "cannot hold one round"),
    ],
)
def test_bad_settings_are_refused_before_any_data_loads(arguments, said, monkeypatch):
    monkeypatch.setattr("foxrl.run.job.load_markets", None)
    assert said in refusal(*arguments.split())
    assert not any(Path().glob("outputs/*/*"))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "holds no MBP-10 files"),
        (zstd(dbn_bytes(rough_books(0)))[:-9], "day.dbn.zst is cut short"),
        (dbn_bytes(rough_books(0), schema="trades"), "holds the trades schema"),
        (dbn_bytes(rough_books(0, 5000)), "These would fit: horizon="),
    ],
    ids=["no files", "cut", "schema", "too few rows"],
)
def test_bad_data_is_refused_and_leaves_the_folder_free(content, said):
    Path("data").mkdir()
    if content:
        Path("data/day.dbn.zst").write_bytes(content)
    assert said in refusal("loader=mbp10", "loader.path=data", "hydra.run.dir=run")
    assert not Path("run").exists()


def test_a_missing_path():
    assert "nowhere does not exist" in refusal("loader=mbp10", "loader.path=nowhere")


@pytest.mark.parametrize(
    "where", [["hydra.run.dir=file/run"], ["hydra.run.dir=file"], ["-m", "hydra.sweep.dir=file/x"]]
)
def test_an_output_folder_that_cannot_be_made(where):
    Path("file").write_text("mine")
    assert "Cannot write to the output folder" in refusal(*TINY, *where)
    assert Path("file").read_text() == "mine"


def test_a_read_only_output_folder(monkeypatch):
    Path("run").mkdir(mode=0o555)
    if os.geteuid() == 0:  # no mode stops root
        monkeypatch.setattr("foxrl.store.folder.os.access", lambda path, mode: False)
    assert "permission denied" in refusal(*TINY, "hydra.run.dir=run")


@pytest.mark.parametrize("head", ["scalar", "c51"])
def test_nan_in_training(head):
    assert "Lower agent.lr" in refusal(*TINY, f"head={head}", "agent.lr=1e30")


def test_more_memory_than_there_is():
    assert "Out of memory" in refusal(*TINY, "agent.rounds=1e12", "agent.replay_episodes=1e12")


@pytest.mark.parametrize("engine", ["fused", "step"])
def test_a_gpu_engine_without_cuda(engine, monkeypatch):
    monkeypatch.setattr("torch.version.cuda", None)
    message = refusal(f"engine={engine}")
    assert "foxrl.install_cuda" in message and "engine=cpu can" in message


def test_more_actions_than_a_byte_holds_are_refused(site):
    source = "from foxrl.slots import Command\nclass Plugin:\n    orders = [Command('market')] * 257"
    install_plugin(site, "many", "actions", "many", source)
    assert "257 actions, and the limit is 256" in refusal("actions=many", "loader.events=9000")


def test_an_output_folder_is_expanded_only_once(monkeypatch):
    Path("in ${seed}").mkdir()
    monkeypatch.chdir("in ${seed}")
    assert foxrl(*BRIEF, "hydra.run.dir=run ${seed}").status == 0
    assert foxrl("-m", *BRIEF, "hydra.sweep.dir=sweep").status == 0
    Path("sweep").rename("a ${b}")
    Path("a ${b}/0/verdict.json").unlink()
    assert foxrl("resume", "a ${b}").status == 0
    assert all(Path(folder, "verdict.json").exists() for folder in ("run 0", "a ${b}/0"))


def test_a_folder_from_python_stays_text():
    assert api.train([*BRIEF, "hydra.run.dir=a ${"], quiet=True).folder.name == "a ${"


def test_paths_stay_text():
    Path("a ${b}").mkdir()
    Path("a ${b}/books.dbn").write_bytes(dbn_bytes(rough_books(0, 600)))
    hint = foxrl("features", "a ${b}", "loader.snapshot_interval=1", "-o", "my bars; ls.parquet").out
    assert "loader.path=my bars; ls.parquet" in shlex.split(hint.splitlines()[-1])
    data = ["loader=mbp10", "loader.path=a ${b}/books.dbn", "loader.snapshot_interval=1", "stress_episodes=0"]
    assert foxrl("-m", *BRIEF, *data, "hydra.sweep.dir=a b").status == foxrl("resume", "a b").status == 0
    assert foxrl("evaluate", "a b/0", "loader.path=a ${b}/books.dbn").status == 0
