import re
from pathlib import Path

import pytest

from tests.support.command import BRIEF_FLOW, TINY, install_plugin, train

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_example_plugin_trains_and_every_verdict_key_is_described(site, tmp_path):
    blocks = dict(
        re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/plugins.md").read_text(encoding="utf-8"), re.DOTALL)
    )
    install_plugin(site, "my_conv", "encoder", "conv", blocks["python"] + "Plugin = Conv", blocks["yaml"])
    verdict = train(tmp_path / "run", *TINY, "encoder=conv", "encoder.width=64")
    described = (ROOT / "docs/runs.md").read_text(encoding="utf-8")
    assert [key for key in verdict if f"`{key}`" not in described] == ["format"]


def test_the_gymnasium_example_runs():
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/gymnasium.md").read_text(encoding="utf-8"), re.DOTALL
    )
    names = {}
    exec(example.replace("horizon=60", "horizon=60 loader.events=3000"), names)
    assert names["observations"].shape == (64, len(names["env"].unwrapped.inputs))


def test_the_flow_map_s_examples_run_and_its_dataset_trains(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs/flowmap.md").read_text(encoding="utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example.replace("horizon=60", "horizon=10 loader.events=1000"), names)
    settings = (
        "task=execute task.lots=20 horizon=10 loader.events=1000 stress_episodes=0 agent.dataset=desk.npz"
    )
    verdict = train("run", *BRIEF_FLOW, *settings.split())
    assert verdict["flowmap"]["demonstration_steps"] == len(names["rows"]) and not verdict["warnings"]
