"""`python -m tests.released.record`, in a checkout of a release, writes its files beside this one."""

import json
import lzma
import tempfile
import zipfile
from contextlib import chdir
from importlib import metadata
from pathlib import Path

import numpy as np
import torch

from foxrl.flowmap import FlowActor
from tests.released import desk, golden, surface
from tests.sim.order_flow import order_flow
from tests.support.books import days_of_trading, dbn_bytes, rough_books, zstd
from tests.support.command import foxrl, killed, train
from tests.support.orders import mbo_of

_LEFT_OUT = ("report.html", "hydra.yaml", "multirun.yaml", "lock")  # written again, or about the machine


def write_data():
    books = days_of_trading(5, 300)
    Path("book.dbn.zst").write_bytes(zstd(dbn_bytes(books)))
    Path("orders.dbn.zst").write_bytes(zstd(dbn_bytes(mbo_of(order_flow(0, "anywhere", 800)), schema="mbo")))
    rows = (f"{ns},{np.sin(ns % 1013):.3f}\n" for ns in np.unique(books["ts_recv"])[::7].tolist())
    Path("signals.csv").write_text("".join(["ts,wave\n", *rows]))


def stop_runs():
    """Within a training: the folds in their second, and the sweep in its second job."""
    for name, settings in desk.STOPPED.items():
        with killed(after_writes=3 if name == "folds" else 1):
            foxrl(*settings, f"hydra.run.dir=stopped/{name}")
    with killed(after_writes=3):
        foxrl(*desk.STOPPED_SWEEP, "hydra.sweep.dir=stopped/sweep")


def unbroken(name):
    with tempfile.TemporaryDirectory() as folder:
        verdict = train(folder, *desk.STOPPED[name])
    return {"steps": verdict["steps"], "mean": verdict["test"]["policy"]["mean"]}


def saved_state(run, paper):
    """With the decisions that followed it."""
    policy, records = desk.started(run, paper), desk.records_of(run)
    desk.decisions_of(policy, run, records[: desk.SAVED_AFTER])
    return {"state": policy.save(), "decisions": desk.decisions_of(policy, run, records[desk.SAVED_AFTER :])}


def fill_desk():
    write_data()
    printed = {name: desk.succeed(*command, "--out", name) for name, command in desk.FILES.items()}
    for name, settings in desk.RUNS.items():
        desk.succeed(*settings, f"hydra.run.dir={name}")
    foxrl(*desk.SWEEP, "hydra.sweep.dir=sweep")
    stop_runs()
    desk.succeed("export", "execute")
    actor = FlowActor(states=3, actions=2, width=4)
    actor.save("actor.pt")
    expected = {
        "inspect": desk.inspection(),
        "stack": json.loads(printed["alpha.bin"]),
        "fit-fill": json.loads(printed["fill.json"]),
        "live": {run: desk.live_decisions(run) for run in desk.LIVE},
        "unbroken": {name: unbroken(name) for name in desk.STOPPED},
        "saved": {run: [saved_state(run, paper) for paper in (False, True)] for run in desk.SAVED},
        "actor": actor.one_step(torch.ones(1, 3), torch.ones(1, 2)).tolist(),
    }
    Path("expected.json").write_text(json.dumps(expected))


def simulator_results(folder):
    records = rough_books(0, 1000)
    arrays = {"records": records.view(np.uint8)}
    for seed, case in enumerate(golden.CASES):
        inputs = golden.inputs_of(case, seed)
        arrays |= {f"{case}/in/{name}": array for name, array in inputs.items()}
        arrays |= {
            f"{case}/out/{name}": array for name, array in golden.play(case, records, inputs, folder).items()
        }
    return arrays


def main():
    stem = Path(__file__).with_name(metadata.version("foxrl"))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        fill_desk()
        with zipfile.ZipFile(f"{stem}-desk.zip", "x", zipfile.ZIP_LZMA) as archive:
            for path in sorted(Path().rglob("*")):
                if path.is_file() and path.name not in _LEFT_OUT and path.parent.name != "tensorboard":
                    archive.write(path)
        Path(f"{stem}-manual.json").write_text(json.dumps(surface.shown_in_manual()) + "\n")
        np.savez("simulator.npz", **simulator_results(Path(folder)))
        Path(f"{stem}-simulator.npz.xz").write_bytes(lzma.compress(Path("simulator.npz").read_bytes()))


if __name__ == "__main__":
    main()
