"""`foxrl --help` and `foxrl plugins`."""

from collections import Counter

import yaml

from foxrl import registry
from foxrl.slots import SLOTS

DATA_COMMANDS = ("inspect", "features", "stack", "fit-fill")
HELP = """\
foxrl learns a trading policy from an order book, and judges it on data that it has not seen.

  foxrl [key=value ...]       train, judge, and write a run folder under outputs/
  foxrl -m key=a,b ...        sweep: one run for each combination
  foxrl evaluate RUN [...]    judge its policy on other data, fees, latency, size or fills
  foxrl inspect PATH          what is in these files, and how many episodes they give
  foxrl features [PATH]       write the rows as bars with features, for loader=fxcache
  foxrl stack [PATH]          learn an alpha walking forward, for alpha.path=...
  foxrl fit-fill [PATH]       fit the chance of a fill, for fill=fitted
  foxrl plugins               list the choices for each slot
  foxrl --cfg job [...]       show every setting, and run nothing

On the built-in synthetic market:
  foxrl head=c51 encoder=mamba2 actions=pruned

On Databento MBP-10, as DBN, CSV, JSON Lines or Parquet, a file or a folder:
  foxrl loader=mbp10 loader.path=data/es loader.snapshot_interval=10 horizon=60

Common settings:
  encoder=mlp|identity|mamba2   head=scalar|c51   selector=epsilon|thompson|greedy   actions=full|pruned
  task=trade        or execute (a parent order of task.lots), gym (task.env=CartPole-v1)
  agent=dqn         or flowmap: clone rules or agent.dataset=, then improve; selector=one_step|best_of_n|qgbs
  fill.model=pessimistic|probabilistic|optimistic   where a limit order stands in its queue
  horizon=600       decisions an episode
  fee_ticks=0.25    for each lot traded
  latency_us=500    from a decision to the exchange
  alpha.path=       your alpha, and features.path= your features, joined by time
  engine=auto       or fused, step (both on a GPU), cpu
  seed=0
  strict=false      if true, exit 3 unless the verdict is a pass
  hydra.run.dir=    the run's folder

Exit status: 0 for a finished run, whatever its verdict; 2 for bad input or settings."""


def plugin_table() -> str:
    """Imports no plugin, so a broken one cannot break the list."""
    entries = yaml.safe_load((registry.conf_folder() / "config.yaml").read_bytes())["defaults"]
    lines = []
    for slot in SLOTS:
        plugins = registry.installed(slot)
        offers = Counter(plugin.name for plugin in plugins)
        lines.append(slot)
        for plugin in plugins:
            notes = "  (default)" * ({slot: plugin.name} in entries) + "  (name clash)" * (
                offers[plugin.name] > 1
            )
            lines.append(f"  {plugin.name:<18}{plugin.origin}{notes}")
    return "\n".join(lines)
