"""`python -m tests.nautilus.record` writes the tests' policies, and the states that a strategy saves of them.

Run it with the foxrl of dbf2c95, whose states must go on loading.
"""

import json
import tempfile
import zipfile
from pathlib import Path

import foxrl
from benchmarks.in_nautilus import ES, LIVELY, TERMS, engine_with
from foxrl.nautilus import PolicyConfig, PolicyStrategy
from tests.nautilus.desk import market, records
from tests.support.books import dbn_bytes

SMALL = ["encoder.width=16", "test_episodes=4", "validation_episodes=4"]
PARENT = ["task=execute", "task.lots=40", "task.child_lots=1", "task.learn_from=follow", "actions=pruned"]
RUNS = {
    "parent": [*PARENT, "loader.snapshot_interval=50ms"],
    "trader": ["actions=pruned", "loader.snapshot_interval=2"],
    "quoter": ["task=quote", "task.baselines=[join_both]", "loader.snapshot_interval=2"],
}


def main():
    stored = zipfile.ZipFile(Path(__file__).with_name("dbf2c95.zip"), "w", zipfile.ZIP_LZMA)
    with stored, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "books.dbn")
        path.write_bytes(dbn_bytes(records(6000)))
        for name, settings in RUNS.items():
            words = dict(word.split("=", 1) for word in [*TERMS, *LIVELY, *SMALL, *settings])
            run = foxrl.train(
                [*map("=".join, words.items()), f"loader.path={path}"], Path(folder, name), quiet=True
            )
            terms = {"side": 1, "lots": 40} if name == "parent" else {}
            strategy = PolicyStrategy(PolicyConfig(run=str(run.folder), instrument_id=ES.id, **terms))
            engine_with(market(0, 60), strategy).run()
            state = strategy.save()["foxrl"]
            print(name, strategy.policy.position, strategy.policy.open_orders, len(json.loads(state)[1]))
            stored.write(run.folder / "best.ckpt", f"{name}/best.ckpt")
            stored.writestr(f"{name}/state.json", state)


if __name__ == "__main__":
    main()
