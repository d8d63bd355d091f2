"""The product's parts, built with their defaults."""

from contextlib import chdir
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from foxrl.config.job import JobConfig
from foxrl.config.run import RunConfig
from foxrl.config.schema import AlphaSettings, Costs, FeatureSettings, ImpactTerms
from foxrl.contracts.baseline import Parent, Situation
from foxrl.fills.reaction_fit import reaction_of
from foxrl.launch.compose import compose_config
from foxrl.learn.checkpoint import find_checkpoint
from foxrl.learn.flow.network import FlowNetwork
from foxrl.learn.network import Network
from foxrl.learn.plan import Plan, members_of
from foxrl.market.alpha.signals import with_signals
from foxrl.market.rows import build_market
from foxrl.market.splits import split_market
from foxrl.problems.base import open_problem
from foxrl.run.training import Training
from foxrl.sim.commands import Send
from foxrl.sim.config import RolloutParams
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import VectorSimulator
from foxrl.slots import Feed
from foxrl.testing.parts import built_in as plugin
from tests.support.books import MS, TICK

# A signal that a regression finds, and that is faint enough for a stage without luck.
FAINT = ["loader.events=40000", "loader.tilt=0.2", "horizon=70"]
REACTION = reaction_of(
    (0, 3, 6, 20), np.linspace(0.1, 0.9, 16).reshape(4, 4), np.linspace(0.5, 0.05, 16).reshape(4, 4)
)
JITTER_NS = ((-400_000, 0, 3_000_000), (-100_000, 250_000))


def market_of(records, interval=1, **feed):
    return with_own_columns(build_market(Feed("test", [records], TICK, interval, **feed)))


def with_own_columns(market, alpha=None, features=None, column=None, columns=None):
    alpha, features = (path and str(path) for path in (alpha, features))
    return with_signals(market, AlphaSettings(alpha, column), FeatureSettings(features, columns))


def load(path, loader="mbp10", **settings):
    return plugin("loader", loader, path=str(path), **{"snapshot_interval": 1} | settings).open()


def events_of(market):
    """From the first row to the last."""
    return market.books.unpack([range(market.row_event[0], market.row_event[-1] + 1)])


def assert_same_market(one, other):
    np.testing.assert_array_equal(one.rows, other.rows)
    for ours, theirs in zip(events_of(one), events_of(other), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def sim_config_of(
    market,
    horizon,
    actions="full",
    fee=0.0,
    latency_us=0,
    task="trade",
    fill="pessimistic",
    impact=0.0,
    half_life_ms=20,
    bps=(0.0, 0.0),
    jitter_ns=(),
    reaction=None,
    **terms,
):
    """`fill` is one, or a queue model's name. `fee` may be a maker's and a taker's, and `actions` rows."""
    costs = Costs(
        *np.broadcast_to(fee, 2).tolist(),
        latency_us * 1000,
        ImpactTerms(impact, half_life_ms * MS),
        *bps,
        jitter_ns,
        reaction,
    )
    fill = plugin("fill", "queue", model=fill) if isinstance(fill, str) else fill
    rows, table = (
        range(len(market)),
        plugin("actions", actions) if isinstance(actions, str) else SimpleNamespace(orders=actions),
    )
    return plugin("task", task, **terms).sim_config(market, rows, horizon, costs, table, fill)


def fitted_to(market, horizon=21, **terms):
    """On the first 60% of the rows."""
    fill = plugin("fill", "fitted")
    fill.prepare(sim_config_of(market, horizon, **terms), split_market(market, horizon, (0.2, 0.2), 0))
    return fill


def network_of(sim_config, encoder="mlp", head="scalar", seed=0, **encoder_settings):
    """With large head weights, so that its actions vary."""
    torch.manual_seed(seed)
    inputs, actions = len(sim_config.inputs), len(sim_config.orders)
    if isinstance(encoder, str):
        encoder = plugin("encoder", encoder, inputs=inputs, **encoder_settings)
    return Network(
        encoder, plugin("head", head, inputs=encoder.width, actions=actions, init_gain=2.0), inputs
    )


def flow_network(inputs, actions, encoder="identity", chunk=1, width=64, layers=2, frequencies=0):
    """`encoder` is a name or a class."""
    torch.manual_seed(0)
    build = partial(plugin, "encoder", encoder) if isinstance(encoder, str) else encoder
    return FlowNetwork(
        partial(build, inputs=inputs), inputs, actions, chunk, width, layers, frequencies, False
    )


def training_of(*overrides):
    """Ready for its first round."""
    plans = [member.plan for member in members_of(JobConfig.of(compose_config(overrides)))]
    return Training(plans, open_problem(plans[0]))


def problem_in(run):
    """Of a finished run, as `foxrl evaluate` opens it."""
    trained = find_checkpoint(Path(run))
    with chdir(trained["started_in"]):
        return open_problem(Plan(RunConfig.of(trained["config"], engine="cpu")), trained)


def replay_orders(sim_config, starts, orders, rollout_params=None):
    """Plays commands [episodes, steps, any legs]. Gives the simulator, observations and draws."""
    window = Window(sim_config.data_loader.whole, sim_config.data_loader.accounts_on_whole(np.array(starts)))
    episodes, observations, draws = (
        VectorSimulator(sim_config, window, rollout_params or RolloutParams()),
        [],
        [],
    )
    for column in np.array(orders).swapaxes(0, 1):
        episodes.observe()
        observations.append(episodes.observations.copy())
        draws.append(episodes.draws.copy())
        episodes.send(column.copy())
    return episodes, np.stack(observations, 1), np.stack(draws, 1)


def stay_long(episodes, rows):
    return np.where(episodes.accounts["position"] == 0, Send.BUY, Send.WAIT)


def schedule_of(name, lots, steps, impact_kept=0.0, urgency=2.0, **settings):
    """The lots that a baseline sends at market in each step, if each fills."""
    parent = Parent(*np.array([[lots], [1], [steps]]), False, False, False, impact_kept, urgency, None)
    nothing = Situation._make(np.zeros((len(Situation._fields), 1), int))
    rule = plugin("baseline", name)
    return [
        int(rule.orders(parent, nothing._replace(step=step), **settings).cross[0]) for step in range(steps)
    ]


class TorchOnlyGru(torch.nn.Module):
    """An encoder as a user would write it: no `step` and no header. It restarts for each output."""

    context = 4

    def __init__(self, inputs, width=16):
        super().__init__()
        self.width = width
        self.cell = torch.nn.GRUCell(inputs, width)

    def forward(self, observations):
        batch, length, _ = observations.shape
        padded = torch.nn.functional.pad(observations, (0, 0, self.context - 1, 0))
        hidden = None
        for lag in range(self.context):
            hidden = self.cell(padded[:, lag : lag + length].flatten(0, 1), hidden)
        return hidden.unflatten(0, (batch, length))
