"""`foxrl --help` and `foxrl plugins`."""

from collections import Counter

from foxrl import registry
from foxrl.errors import suggest
from foxrl.registry import BASELINE, FEATURE, LISTED, SLOTS

DATA_COMMANDS = ("inspect", "features", "stack", "fit-fill")
RUN_COMMANDS = ("evaluate", "resume", "report", "export")
HELP = """\
foxrl learns a trading policy from an order book, or takes yours, and judges it on data that it has not seen.

Start here. The first command needs no data. The other two read Databento MBP-10, as a file or a folder:
  foxrl head=c51 encoder=mamba2 actions=pruned
  foxrl inspect data/es
  foxrl loader=mbp10 loader.path=data/es loader.snapshot_interval=10 horizon=60
Each run ends by printing the path of its report.html. Open that in a browser.

Commands (RUN is the folder that a run wrote):
  foxrl [key=value ...]       train a policy, test it, and write a run folder under outputs/
  foxrl -m key=a,b ...        sweep: one run for each combination, and a leaderboard
  foxrl resume RUN            finish a run or a sweep that was stopped
  foxrl report DIR            write report.html for a run, or a leaderboard for a folder of runs
  foxrl evaluate F.py:NAME    judge your own function or rule, with the settings of a run and no training
  foxrl evaluate RUN [...]    test a trained policy again with other data, fees, latency, size or fills
  foxrl export RUN            write a trained policy as ONNX, and check the export on the test data
  foxrl calibrate ORDERS ...  set simulated fills beside your own, and fit the latency and the queue model
  foxrl inspect PATH          show what is in your data files, and how many episodes they give
  foxrl features [PATH]       write the data as Parquet bars with features, for loader=fxcache
  foxrl stack [PATH]          fit a walk-forward forecast of the price's direction, for alpha.path=
  foxrl fit-fill [PATH]       fit a model of fill probability, for fill=fitted
  foxrl plugins               list the installed choices for loader, task, encoder and the rest
  foxrl --cfg job [...]       show every setting, and run nothing

Settings for the task and the data:
  task=trade        trade for profit; or execute (work a parent order of task.lots), quote (make a market),
                    gym (a Gymnasium environment, such as task.env=CartPole-v1)
  loader=mbp10      Databento MBP-10; or mbo and lobster (order by order, with exact queues), fxcache (bars)
  loader.path=      the file or folder to read
  horizon=600       decisions per episode; to decide on a clock: loader.snapshot_interval=5s horizon=5min
  alpha.path=       a table of your own signal, joined by time; features.path= adds other inputs
  actions=full      the orders that the policy may send; or pruned (market orders only), desk (for execute)

Settings for costs and fills:
  fee_ticks=0.25    fee per lot, in ticks; or maker_fee_ticks= (a rebate is negative) and taker_fee_ticks=
  fee_bps=          or in basis points of the value traded; also maker_fee_bps= and taker_fee_bps=
  latency_us=500    microseconds from a decision until its order reaches the exchange, or a list of samples
  reaction=fitted   others answer your resting orders, as order-by-order data shows; or none
  impact=transient  your fills shift the price by impact.ticks_per_lot (fitted, unless you set it), and the
                    shift decays with impact.half_life=60s; impact=none turns this off
  fill.model=       how a limit order moves up its queue: pessimistic, probabilistic, optimistic or exact

Settings for learning:
  agent=dqn         or ppo, or flowmap (clones rules or your agent.dataset=, then improves on them)
  encoder=mlp       the body of the network; or identity, mamba2
  head=scalar       predict each action's mean return; c51 and quantile predict its distribution
  head.cvar=1       with c51 or quantile: 0.25 picks actions by their worst quarter of returns (CVaR)
  selector=epsilon  how the DQN explores; or thompson, noisy, greedy. For flowmap: one_step, best_of_n, qgbs
  seed=0            the random seed; seeds=8 trains eight seeds side by side

Settings for the test and the run:
  folds=            walk forward over this many test periods of whole days, with one verdict on them all
  test_from=        the date on which the test data starts; validation_from= does the same for validation
  seen_until=       the last day that your own strategy has seen; the test leaves that out
  min_test_days=5   with fewer test days of real data, the verdict is inconclusive
  strict=false      if true, exit with status 3 unless the verdict is a pass
  engine=auto       where training runs: cpu, or on a GPU fused or step
  hydra.run.dir=    the run's folder. For a sweep use hydra.sweep.dir=; a rerun there skips finished jobs
  hydra/launcher=   joblib, submitit_slurm or ray: run a sweep's jobs in parallel

Exit status: 0 for a finished run, whatever its verdict (but see strict); 2 for bad input or settings."""


def plugin_table() -> str:
    """Imports no plugin, so a broken one cannot break the list."""
    defaults, lines = {slot: [name] for slot, name in registry.default_plugins().items()}, []
    defaults[FEATURE] = registry.top_level_defaults()["features"]["use"]
    defaults[BASELINE] = [
        name
        for task in ("trade", "execute", "quote")
        for name in registry.find("task", task).defaults()["baselines"]
    ]
    for slot in (*SLOTS, *LISTED):
        plugins = registry.installed(slot)
        offers = Counter(plugin.name for plugin in plugins)
        lines.append(slot)
        for plugin in plugins:
            notes = "  (default)" * (plugin.name in defaults[slot]) + "  (name clash)" * (
                offers[plugin.name] > 1
            )
            lines.append(f"  {plugin.name:<19} {plugin.origin}{notes}")
    for slot in registry.unknown_slots():
        lines.append(f"foxrl.{slot} is no slot, so these are never used. {suggest(slot, defaults)}")
        lines += [f"  {plugin.name:<19} {plugin.origin}" for plugin in registry.installed(slot)]
    return "\n".join(lines)
