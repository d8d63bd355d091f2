"""The defaults learn. benchmarks/learning.py does the same over more seeds, and from files."""

import pytest

from tests.support.command import train

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("overrides", "share"),
    [(["loader.market=clear"], 0.95), (["loader.market=noisy", "head=c51", "encoder=mamba2"], 0.85)],
    ids=["clear", "noisy"],
)
def test_the_policy_comes_close_to_the_optimum(overrides, share):
    verdict = train("run", "actions=pruned", "strict=true", *overrides)
    assert verdict["test"]["policy"]["mean"] >= share * verdict["test"]["optimum"]["mean"] > 20


def test_no_pass_without_a_signal():
    assert train("run", "actions=pruned", "loader.market=nosignal")["verdict"] == "fail"
