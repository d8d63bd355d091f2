from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch

from foxrl.config.schema import FoldDays
from foxrl.errors import FoxrlError
from foxrl.market.folds import walk_forward
from foxrl.run import job
from tests.support.books import days_of_trading, dbn_bytes, in_time_order, still
from tests.support.command import BRIEF, assert_same_run, foxrl, killed, train, verdict_in
from tests.support.parts import market_of

WALK = [
    *BRIEF,
    "loader=mbp10",
    "loader.path=days.dbn",
    "loader.snapshot_interval=1",
    "stress_episodes=8",
    "folds=2",
]
USUAL = FoldDays(None, None, None)


@pytest.mark.parametrize(
    ("count", "days", "edges"),
    [
        (3, USUAL, [(0, 7, 8, 9), (0, 8, 9, 10), (0, 9, 10, 11)]),
        (2, USUAL, [(0, 5, 7, 9), (0, 7, 9, 11)]),
        (2, FoldDays(3, 1, 2), [(3, 6, 7, 9), (5, 8, 9, 11)]),
    ],
)
def test_folds_are_whole_days_in_order_with_gaps(count, days, edges):
    market = market_of(days_of_trading(11, 101))
    folds = walk_forward(market, 20, 0, count, days)
    assert [(*(span.rows.start for span in fold.splits), fold.splits.test.rows.stop) for fold in folds] == [
        tuple(100 * day for day in fold_edges) for fold_edges in edges
    ]
    for fold in folds:
        assert all(early.starts[-1] + 2 * 20 < late.rows.start for early, late in pairwise(fold.splits))


def test_a_stub_is_no_day_and_too_few_days_are_refused():
    saturday = in_time_order(*(still(100, 4 * 86_400_000 + at) for at in range(5)))
    market = market_of(np.concatenate([days_of_trading(4, 101), saturday]))
    assert walk_forward(market, 20, 0, 2, USUAL)[-1].splits.test.rows == range(300, 404)
    with pytest.raises(FoxrlError, match=r"needs 5 trading days here, and test has 4"):
        walk_forward(market, 20, 0, 3, USUAL)
    with pytest.raises(FoxrlError, match="tested from 2024-01-03 has a span without"):
        walk_forward(market, 60, 0, 2, USUAL)


def test_one_verdict_on_all_test_days_and_no_fold_sees_its_future():
    records = days_of_trading(16, 150)
    Path("days.dbn").write_bytes(dbn_bytes(records))
    result = foxrl(*WALK, "fold_days.test=5", "hydra.run.dir=run")
    whole, folds = verdict_in("run"), [verdict_in(f"run/folds/{fold}") for fold in range(2)]
    assert (whole["test_blocks"], whole["test_blocks_are_days"], whole["test_days"]) == (10, True, 10)
    assert [doubt["kind"] for doubt in whole["doubts"]] == ["impact"]  # once, though each fold has it
    assert whole["test"]["random"]["mean"] == pytest.approx(
        np.mean([fold["test"]["random"]["mean"] for fold in folds])
    )
    assert whole["steps"] == 2 * folds[0]["steps"] and set(whole) == set(folds[0])
    assert [fold["test"]["from"][:10] for fold in whole["folds"]] == ["2024-01-07", "2024-01-12"]
    assert "2024-01-07" in result.out and "Fold by fold" in Path("run/report.html").read_text()
    assert foxrl("evaluate", "run", "hydra.run.dir=again").status == 0
    assert verdict_in("again")["test"] == folds[1]["test"]

    records["levels"]["size"][
        records["ts_recv"] >= np.datetime64("2024-01-07", "ns").astype(np.uint64), 0, 0
    ] *= 7
    Path("days.dbn").write_bytes(dbn_bytes(records))
    assert train("alone", *WALK, "fold_days.test=5", "fold=0")["test"] != folds[0]["test"]
    weights = [torch.load(f"{folder}/best.ckpt")["state_dict"] for folder in ("run/folds/0", "alone")]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_folds_of_a_population_resume():
    Path("days.dbn").write_bytes(dbn_bytes(days_of_trading(5, 150)))
    settings = [*WALK, "seeds=2", "agent.rounds=4", "checkpoint_every_s=0"]
    assert "mean of 2 seeds" in train("whole", *settings)["reason"]
    with killed(after_writes=3):
        foxrl(*settings, "hydra.run.dir=broken")
    resumed = foxrl("resume", "broken")
    assert "Fold 1 of" not in resumed.err and "Resuming after round 2" in resumed.err
    assert_same_run("broken", "whole")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("fold=1", "folds has no value"),
        ("fold_days.test=2", "folds has no value"),
        ("folds=2 fold=2", "from 0 to 1"),
        ("folds=2 fold_days=3", "fold_days.train="),
        ("folds=2 task=gym", "no days"),
        ("folds=2 loader.events=2000", "Raise loader.events"),
    ],
)
def test_bad_folds_are_refused(settings, said):
    result = foxrl(*settings.split(), "hydra.run.dir=run")
    assert result.status == 2 and said in result.err and not Path("run").exists()


def test_a_file_that_goes_while_the_folds_train_changes_nothing(monkeypatch):
    Path("days").mkdir()
    for number, day in enumerate(np.array_split(days_of_trading(5, 150), 5)):
        Path(f"days/{number}.dbn").write_bytes(dbn_bytes(day))
    write = job.write_results
    monkeypatch.setattr(
        job, "write_results", lambda *terms: (write(*terms), Path("days/4.dbn").unlink(True))[0]
    )
    folds = train("run", *WALK, "loader.path=days", "stress_episodes=0")["folds"]
    assert [fold["test"]["to"][:10] for fold in folds] == ["2024-01-04", "2024-01-05"]
