"""The simulator gives a release's accounts, rewards, journals and observations, bit for bit."""

import io
import lzma
from pathlib import Path

import numpy as np
import pytest

from foxrl.market.records import MBP10
from foxrl.sim.journal import Kind
from tests.released import golden

RENAMED = {".ahead": ".queue_ahead", ".travelling": ".orders_in_flight"}  # fields of the account


@pytest.fixture(scope="module")
def stored(release):
    return np.load(io.BytesIO(lzma.decompress(Path(f"{release}-simulator.npz.xz").read_bytes())))


def part(stored, prefix):
    return {name.removeprefix(prefix): stored[name] for name in stored if name.startswith(prefix)}


@pytest.mark.parametrize("case", golden.CASES, ids=str)
def test_the_same_orders_give_the_same_bits(stored, case, tmp_path):
    played = golden.play(case, stored["records"].view(MBP10), part(stored, f"{case}/in/"), tmp_path)
    results = part(stored, f"{case}/out/")
    assert results["rewards"].any()
    for name, earlier in results.items():
        table, dot, field = name.partition(".")
        today = played[table + RENAMED.get(dot + field, dot + field)]
        np.testing.assert_array_equal(today, earlier, name, strict=True)
        assert today.tobytes() == earlier.tobytes(), name  # the sign of a zero too


def test_the_cases_reach_the_rare_rules(stored):
    def joined(name):
        return np.concatenate([stored[f"{case}/out/{name}"] for case in golden.CASES])

    assert np.bincount(joined("journal.kind"), minlength=len(Kind)).min() > 50
    assert (joined("halfway.ahead") % 1).any() and joined("halfway.carried").any()
    assert (joined("halfway.travelling") > 1).any() and joined("halfway.working_age").any()
    is_close = joined("journal.kind") == Kind.CLOSING_FILL
    assert (joined("journal.lots")[is_close] > 8).any()  # more than any level holds, so at the penalty
