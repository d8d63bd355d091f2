"""The manual's commands and examples run. Only the sizes of their runs are cut down."""

import re
import shlex
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import databento
import gymnasium
import numpy as np
import pandas as pd
import pytest

from benchmarks.real_orders import log_of, messages
from foxrl.cli.listing import DATA_COMMANDS, HELP, RUN_COMMANDS
from foxrl.launch.compose import plain_config
from foxrl.learn.checkpoint import read_checkpoint
from foxrl.testing import check_plugin
from tests.sim.order_flow import order_flow
from tests.support.books import DAY_MS, MS, days_of_trading, dbn_bytes, zstd
from tests.support.command import TINY, foxrl, install_plugin, train
from tests.support.orders import mbo_of, write_lobster
from tests.support.parts import load
from tests.support.tardis import frames_of, made_up_day, write_tardis

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
MOST = {
    **{"seeds": 2, "horizon": 20, "validation_episodes": 4, "test_episodes": 16, "stress_episodes": 0},
    **{
        "loader.events": 1500,
        "loader.snapshot_interval": 2,
        "agent.batch_size": 32,
        "agent.updates_per_round": 2,
    },
    **{
        "agent.rounds": 2,
        "agent.episodes_per_round": 4,
        "agent.online_rounds": 1,
        "agent.offline_updates": 4,
    },
    **{"agent.demonstrations": 8, "agent.minibatches": 2},
}
MAZE = "import gymnasium\ngymnasium.register('Maze-v0', lambda size: gymnasium.make('CartPole-v1'))"


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)
    return [text for tag, text in fenced if tag == language]


def commands(page):
    return [line for text in blocks(page, "") for line in text.splitlines() if line.startswith("foxrl ")]


def run(command):
    words = shlex.split(command, comments=True)[1:]
    if "hydra/launcher=ray" in words and not find_spec("ray"):
        assert "'.[ray]'" in foxrl(*words).err
        return
    if any(word.startswith("hydra/launcher") for word in words):  # tests/launch/test_sweeps.py starts them
        assert foxrl("--cfg", "hydra", *(word for word in words if word.startswith("hydra"))).status == 0
        words = [word for word in words if "launcher" not in word]
        if "seed=0,1,2,3" in words:
            return
    result = foxrl(*words)
    assert result.status == 0, (command, result.err)


def small_config(*arguments):
    config = plain_config(*arguments)
    for key, most in MOST.items():
        group, _, name = key.rpartition(".")
        if name in (settings := config[group] if group else config):
            is_time = isinstance(settings[name], str)
            settings[name] = f"{10 * most}ms" if is_time else min(most, settings[name] or most)
    if config["fold_days"]["test"]:
        config["folds"], config["fold_days"]["test"] = 2, 1
    return config


def write_es(path, first_day):
    records = days_of_trading(10, 400)
    records["ts_recv"] = records["ts_event"] = records["ts_recv"] + first_day * DAY_MS * MS
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(zstd(dbn_bytes(records, {"ESH4": [1] * 30})))
    return records


@pytest.fixture
def desk(tmp_path, monkeypatch, site):
    """With the files that the manual takes a reader to have."""
    monkeypatch.chdir(tmp_path)
    for module in ("foxrl.cli.job", "foxrl.launch.compose"):
        monkeypatch.setattr(f"{module}.plain_config", small_config)
    times = np.unique(write_es("data/es/mbp-10.dbn.zst", 7)["ts_recv"]).astype(np.int64)
    write_es("data/es-february/mbp-10.dbn.zst", 18)
    flow = order_flow(0, "anywhere", 4000)
    for folder in ("data/lobster", "data/es-mbo"):
        Path(folder).mkdir()
    log_of(messages(write_lobster("data/lobster", flow, 3)), 50).to_csv("orders.csv", index=False)
    Path("data/es-mbo/mbo.dbn").write_bytes(dbn_bytes(mbo_of(flow), schema="mbo"))
    random = np.random.default_rng(0)
    signals = pd.DataFrame(
        {"ts": times} | {name: random.normal(size=len(times)) for name in ("score", "basis", "skew")}
    )
    signals.to_csv("signals.csv", index=False)
    signals.to_parquet("signals.parquet")
    states, steps = (
        random.uniform(-1, 1, (51, 3)),
        {"rewards": np.zeros(50), "terminated": np.zeros(50, bool)},
    )
    np.savez(
        "logs.npz", observations=states[:-1], next_observations=states[1:], actions=states[1:, :1], **steps
    )
    amzn = load("data/lobster", "lobster", snapshot_interval=1).row_ns
    pd.DataFrame({"time": amzn, "score": random.normal(size=len(amzn))}).drop_duplicates("time").to_csv(
        "my-signal.csv", index=False
    )
    (site / "my_module.py").write_text(MAZE)
    Path("mine.py").write_text(blocks("judge-your-strategy.md", "python")[0])
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/es.yaml").write_text(*blocks("work-an-order.md", "yaml"))
    day = made_up_day(300)
    for data_type in ("trades", "incremental_book_L2"):
        write_tardis("data/btc", data_type, day[data_type])
    books, trades = frames_of(day)
    books.rename_axis("time").to_parquet("books.parquet")
    trades.to_parquet("trades.parquet")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"(?<!\[&)\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        assert (PAGES[page].parent / (target or page)).exists(), target
        headings = re.findall(r"^#+ (.*)", text_of(Path(target or page).name), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_run(page, desk):
    earlier = {"fills.md": "foxrl features data/es -o es.parquet"}
    if page == "results.md":
        Path("data/yhoo").mkdir()
        for day in range(2, 7):
            write_lobster("data/yhoo", order_flow(day, "anywhere", 1500), day=f"2024-01-0{day}")
    for symbol in ("AMZN", "INTC", "CSCO") * (page == "instruments.md"):
        Path(folder := "data/new" if symbol == "CSCO" else "data/stocks").mkdir(exist_ok=True)
        for day in range(1, 6):
            write_lobster(
                folder, order_flow(ord(symbol[0]) + day, "anywhere", 1500), None, f"2024-01-0{day}", symbol
            )
    for command in filter(None, [earlier.get(page), *commands(page)]):
        run(command)


def test_the_help_names_every_command_and_its_first_steps_run(desk):
    assert all(f"foxrl {name} " in HELP for name in (*DATA_COMMANDS, *RUN_COMMANDS, "plugins"))
    for command in HELP.split("\n\n")[1].splitlines()[1:-1]:
        run(command)
    assert len(list(Path("outputs").rglob("report.html"))) == 2


def test_the_guide_s_download(desk):
    """The vendor's client is a mock with the real one's signatures, and the data is there already."""
    real = databento.Historical("db-" + "0" * 29)
    client = mock.Mock(
        metadata=mock.create_autospec(real.metadata), timeseries=mock.create_autospec(real.timeseries)
    )
    with mock.patch("databento.Historical", return_value=client):
        exec(*blocks("bring-your-data.md", "python"), {})
    assert Path(client.timeseries.get_range.call_args_list[0].kwargs["path"]).exists()


def test_the_guide_s_loop_names_each_of_tardis_s_files(tmp_path):
    (lines,) = blocks("bring-your-data.md", "sh")
    subprocess.run(["bash", "-ec", f'curl() {{ echo "$4" > "$3"; }}\n{lines}'], cwd=tmp_path, check=True)
    urls = {path.name: path.read_text() for path in tmp_path.glob("data/btc/*")}
    assert len(set(urls.values())) == 12
    assert urls["trades_2025-03-01_BTCUSDT.csv.gz"].endswith("/trades/2025/03/01/BTCUSDT.csv.gz\n")


@pytest.mark.slow
@pytest.mark.parametrize(("place", "kind"), [(1, "baseline"), (2, "function")], ids=["sklearn", "sb3"])
def test_another_library_s_model_is_judged_in_under_ten_lines(desk, place, kind):
    lines, names = blocks("judge-your-strategy.md", "python")[place], {}
    run("foxrl features data/es -o es.parquet")
    exec(lines.replace("learn(2048)", "learn(1)").replace("env)", "env, n_steps=64)"), names)
    verdict = names["run"].verdict
    assert verdict["strategy"]["kind"] == kind and verdict["test_lots_per_episode"] == 20
    assert len(list(filter(None, lines.splitlines()))) < 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "holds"),
    [
        ("README.md", "(run.folder / 'frames/trades.parquet').is_file()"),
        ("flowmap.md", "actor.one_step(state, noise).equal(actions)"),
        ("live.md", "policy.position == 10 and not policy.is_active"),
        ("onnx.md", "commands.shape == (1, len(about['command_columns']))"),
        ("python.md", "len(fills) and observations in env.observation_space"),
    ],
)
def test_the_snippets_run(desk, page, holds):
    names = {}
    exec("".join(blocks(page, "python")), names)
    assert eval(holds, names)


def test_every_page_with_python_has_its_test():
    tested = {"README", "live", "onnx", "python", "extend", "kernels", "flowmap", "nautilus"}
    tested |= {"bring-your-data", "judge-your-strategy"}
    assert len(*map(str.splitlines, blocks("README.md", "python"))) == 10
    assert {page.removesuffix(".md") for page in PAGES if blocks(page, "python")} == tested


def test_the_guide_s_plugins_keep_their_contracts_and_train_together(device, desk, site):
    (site / "guide.py").write_text("".join(blocks("extend.md", "python") + blocks("kernels.md", "python")))
    (site / "leaky.cuh").write_text(*blocks("kernels.md", "cpp"))
    install_plugin(site, "guide_fade", "baseline", "fade", "from guide import Fade as Plugin")
    sys.modules.pop("guide", None)
    guide = import_module("guide")
    check_plugin("encoder", guide.Leaky)
    guide.Leaky.forward = lambda encoder, observations: encoder.layer(observations).relu()
    with pytest.raises(AssertionError, match="The header should act as torch does"):
        check_plugin("encoder", guide.Leaky)

    slots = {"encoder": "Conv", "head": "PlainQ", "selector": "Jitter", "controller": "HalveAfterLoss"}
    slots |= {"actions": "LongOnly", "loader": "RandomWalk"}
    check_plugin("actions", guide.BothSides)
    np.save("day.npy", days_of_trading(1, 400))
    check_plugin("reader", guide.Arrays, path="day.npy", snapshot_interval=1)
    for slot, name in slots.items():
        install_plugin(site, f"guide_{slot}", slot, "mine", f"from guide import {name} as Plugin")
        check_plugin(slot, "mine")
    install_plugin(site, "guide_feature", "feature", "widening", "from guide import SpreadChange as Plugin")
    install_plugin(
        site,
        "guide_baseline",
        "baseline",
        "patient",
        blocks("judge-your-strategy.md", "python")[0] + "Plugin = Patient",
    )
    check_plugin("baseline", "patient")
    install_plugin(site, "guide_reward", "reward", "resting", "from guide import PreferResting as Plugin")
    assert (
        "patient"
        in train("parent", "task=execute", "task.baselines=[patient,twap]", "reward=resting")["test"]
    )
    for slot, name in {
        "task": "Scalp",
        "fill": "EvenCancels",
        "impact": "ByDepth",
        "agent": "MonteCarlo",
    }.items():
        defaults = "rounds: 2\nepisodes_per_round: 4" if slot == "agent" else None
        install_plugin(site, f"guide_{slot}", slot, "mine", f"from guide import {name} as Plugin", defaults)
    verdict = train("own", "task=mine", "fill=mine", "impact=mine", "agent=mine", "seeds=2")
    assert {"fade", "flat"} <= set(verdict["test"]) and verdict["impact"]["half_life"] == "30s"
    assert foxrl("evaluate", "own", "fee_ticks=1").status == 0
    install_plugin(site, "guide_environment", "task", "balance", "from guide import Balance as Plugin")
    assert train("pole", "task=balance", "agent=mine")["benchmark"] == "lean"
    mine = [f"{slot}=mine" for slot in slots]
    verdict = train("run", "engine=cpu", "features.use=[basic,averages,widening]", *mine)
    assert "widening.ticks" in read_checkpoint(Path("run/best.ckpt"))["inputs"]
    assert (verdict["data"]["name"], verdict["n_allowed_actions"]) == ("a random walk", 3)


def test_every_verdict_key_is_described(tmp_path):
    assert [key for key in train(tmp_path, *TINY) if f"`{key}`" not in text_of("runs.md")] == ["format"]


def test_transitions_from_the_environment_train_a_flow_map(desk):
    """As the flow map's page says."""
    settings = ["agent=flowmap", "task=execute", "task.lots=20"]
    env, rows = gymnasium.make("foxrl.gym:foxrl/Market-v1", overrides=settings), []
    env.action_space.seed(0)
    for episode in range(10):
        (observation, _), ended = env.reset(seed=episode), False
        while not ended:
            following, reward, ended, _, info = env.step(action := env.action_space.sample())
            rows.append((observation, action, reward, observation := following, ended, info["time_ns"]))
    names = ["observations", "actions", "rewards", "next_observations", "terminated", "time_ns"]
    np.savez("desk.npz", **dict(zip(names, zip(*rows, strict=True), strict=True)))
    verdict = train("run", *settings, "agent.dataset=desk.npz")
    assert verdict["flowmap"]["demonstration_steps"] == len(rows) and not verdict["warnings"]
