"""The simulator gives a release's rewards, journals and observations bit for bit, but for corrections.

0.1.0 filled more than was offered. So an episode may part from its record at a fill, which has not grown.
"""

import io
import lzma
from pathlib import Path

import numpy as np
import pytest

from foxrl.market.records import MBP10
from foxrl.sim.journal import Kind
from tests.released import golden

FIELDS = ("order", "step", "kind", "side", "price", "lots", "position", "mid_half_ticks")


@pytest.fixture(scope="module")
def stored(release):
    return np.load(io.BytesIO(lzma.decompress(Path(f"{release}-simulator.npz.xz").read_bytes())))


def part(stored, prefix):
    return {name.removeprefix(prefix): stored[name] for name in stored if name.startswith(prefix)}


def journal_in(results, episode):
    is_ours = results["journal.episode"] == episode
    return np.rec.fromarrays([results[f"journal.{field}"][is_ours] for field in FIELDS], names=FIELDS)


def steps_in_common(today, earlier):
    """It also checks the entry at which they part."""
    for now, then in zip(today, earlier, strict=False):
        if now != then:
            assert then.kind >= Kind.ACTIVE_FILL
            is_same_fill = (now.order, now.step, now.kind, now.price) == (
                then.order,
                then.step,
                then.kind,
                then.price,
            )
            assert not is_same_fill or now.lots < then.lots or now.mid_half_ticks != then.mid_half_ticks
            return min(now.step, then.step)
    assert len(today) == len(earlier)
    return golden.HORIZON


@pytest.mark.parametrize("case", golden.CASES, ids=str)
def test_the_same_orders_give_the_same_bits_up_to_a_corrected_fill(stored, case, tmp_path):
    today = golden.play(case, stored["records"].view(MBP10), part(stored, f"{case}/in/"), tmp_path)
    earlier, compared = part(stored, f"{case}/out/"), []
    np.testing.assert_array_equal(today["draws"], earlier["draws"])
    for episode in range(golden.EPISODES):
        steps = steps_in_common(journal_in(today, episode), journal_in(earlier, episode))
        compared += earlier["rewards"][episode, :steps].tolist()
        np.testing.assert_array_equal(today["rewards"][episode, :steps], earlier["rewards"][episode, :steps])
        for name in ("observations", "points"):
            if earlier[name].size and episode < earlier[name].shape[1]:
                np.testing.assert_array_equal(
                    today[name][:steps, episode], earlier[name][:steps, episode], name
                )
    assert len(compared) > 40 and np.count_nonzero(compared) > 20
