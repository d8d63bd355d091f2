"""`foxrl --help` and `foxrl plugins`."""

from collections import Counter

from foxrl import registry
from foxrl.errors import suggest
from foxrl.registry import BASELINE, FEATURE, LISTED, SLOTS

DATA_COMMANDS = ("inspect", "features", "stack", "fit-fill")
RUN_COMMANDS = ("evaluate", "resume", "report", "export")
HELP = """\
foxrl learns a trading policy from an order book, and judges it on data that it has not seen.

Start here. The first needs no data; the next take Databento MBP-10, as a file or a folder:
  foxrl head=c51 encoder=mamba2 actions=pruned
  foxrl inspect data/es
  foxrl loader=mbp10 loader.path=data/es loader.snapshot_interval=10 horizon=60
Then open the report.html that it names.

  foxrl [key=value ...]       train, judge, and write a run folder under outputs/
  foxrl -m key=a,b ...        sweep: one run for each combination, and a leaderboard
  foxrl resume RUN            finish a run or a sweep that was stopped
  foxrl report DIR            write report.html for a run, or rank a folder of runs
  foxrl evaluate RUN [...]    judge its policy on other data, fees, latency, size or fills
  foxrl export RUN            write its policy as ONNX, and check that on the test span
  foxrl inspect PATH          what is in these files, and how many episodes they give
  foxrl features [PATH]       write the rows as bars with features, for loader=fxcache
  foxrl stack [PATH]          learn an alpha walking forward, for alpha.path=...
  foxrl fit-fill [PATH]       fit the chance of a fill, for fill=fitted
  foxrl plugins               list the choices for each slot
  foxrl --cfg job [...]       show every setting, and run nothing

Common settings:
  encoder=mlp|identity|mamba2   head=scalar|c51|quantile   actions=full|pruned|desk
  selector=epsilon|thompson|noisy|greedy
  task=trade        or execute (a parent order of task.lots), gym (task.env=CartPole-v1)
  agent=dqn         or flowmap: clone rules or agent.dataset=, then improve; selector=one_step|best_of_n|qgbs
  head.cvar=1       with c51 or quantile: 0.25 chooses by the worst quarter of returns (CVaR)
  loader=mbp10      or order by order, with exact queues: mbo (Databento), lobster; or fxcache, for bars
  fill.model=pessimistic|probabilistic|optimistic|exact   where a limit order stands in its queue
  horizon=600       decisions an episode; or on a clock, loader.snapshot_interval=5s horizon=5min
  fee_ticks=0.25    for each lot traded; or maker_fee_ticks= (a rebate is negative) and taker_fee_ticks=
  impact=transient  or none: our fills shift the price; impact.ticks_per_lot= is fitted, impact.half_life=60s
  latency_us=500    from a decision to the exchange
  alpha.path=       your alpha, and features.path= your features, joined by time
  folds=            walk forward: this many test spans of whole days, and one verdict
  test_from=        and validation_from=: split by date. A verdict on real data needs min_test_days=5.
  seed=0            and seeds=8 trains eight side by side
  engine=auto       or fused, step (both on a GPU), cpu
  strict=false      if true, exit 3 unless the verdict is a pass
  hydra.run.dir=    the run's folder; a sweep's is hydra.sweep.dir=, where a rerun skips finished jobs
  hydra/launcher=   joblib, submitit_slurm or ray: run a sweep's jobs side by side

Exit status: 0 for a finished run, whatever its verdict; 2 for bad input or settings."""


def plugin_table() -> str:
    """Imports no plugin, so a broken one cannot break the list."""
    defaults, lines = {slot: [name] for slot, name in registry.default_plugins().items()}, []
    defaults[FEATURE] = registry.top_level_defaults()["features"]["use"]
    defaults[BASELINE] = [
        name for task in ("execute", "quote") for name in registry.find("task", task).defaults()["baselines"]
    ]
    for slot in (*SLOTS, *LISTED):
        plugins = registry.installed(slot)
        offers = Counter(plugin.name for plugin in plugins)
        lines.append(slot)
        for plugin in plugins:
            notes = "  (default)" * (plugin.name in defaults[slot]) + "  (name clash)" * (
                offers[plugin.name] > 1
            )
            lines.append(f"  {plugin.name:<18}{plugin.origin}{notes}")
    for slot in registry.unknown_slots():
        lines.append(f"foxrl.{slot} is no slot, so these are never used. {suggest(slot, defaults)}")
        lines += [f"  {plugin.name:<18}{plugin.origin}" for plugin in registry.installed(slot)]
    return "\n".join(lines)
