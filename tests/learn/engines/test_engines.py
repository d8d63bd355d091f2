"""The GPU engines against the CPU's simulator and torch.

One flipped near-tie would part two free-running episodes for good, so the reference replays the
engine's own actions: fills must then match exactly, and each action must be the one that torch picks.
"""

import itertools
from copy import deepcopy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from foxrl.learn.engines.base import Diverged
from foxrl.learn.engines.cpu import CpuEngine
from foxrl.learn.engines.external import ExternalCpuEngine, ExternalStepEngine
from foxrl.learn.engines.fused import FusedEngine, Rollout
from foxrl.learn.engines.step import StepEngine
from foxrl.market.rows import Signals
from foxrl.market.ticks import Ticks
from foxrl.sim.config import RolloutParams
from tests.sim.order_flow import order_flow
from tests.support.books import LADDER, QUOTES, rough_books
from tests.support.orders import mbo_of
from tests.support.parts import (
    JITTER_NS,
    REACTION,
    TorchOnlyGru,
    fitted_to,
    load,
    market_of,
    network_of,
    plugin,
    replay_orders,
    sim_config_of,
)

EXPLORING = RolloutParams(key=2**62 + 5, exploration=0.3)
FILLS = ["pessimistic", "probabilistic", "optimistic", "fitted"]
HEADS_AND_SELECTORS = [("scalar", "epsilon"), ("scalar", "greedy"), ("c51", "epsilon"), ("c51", "thompson")]


@pytest.fixture(scope="module")
def market():
    return market_of(rough_books(0, 1500), interval=3, alpha=lambda ns: np.sin(ns % 1013.0))


def check(engine, network, episodes, rollout_params):
    sim_config = engine.sim_config
    starts = np.random.default_rng(episodes).integers(
        len(sim_config.market) - sim_config.horizon, size=episodes
    )
    outcome, experience = engine.play(
        deepcopy(network).to(engine.device), starts, rollout_params, record=True
    )
    actions = experience.actions.cpu().long()

    orders = sim_config.commands[actions.numpy()]
    reference, observations, draws = replay_orders(sim_config, starts, orders, rollout_params)
    np.testing.assert_array_equal(outcome.accounts, reference.accounts)
    np.testing.assert_array_equal(outcome.ledger, reference.ledger)
    np.testing.assert_array_equal(experience.rewards.cpu(), reference.ledger["money"])
    torch.testing.assert_close(
        experience.observations.cpu(), torch.from_numpy(observations), atol=1e-6, rtol=0
    )

    with torch.no_grad():
        features, noise = network.encoder(torch.from_numpy(observations)), torch.from_numpy(draws[0, :, -1])
        exploration = None if rollout_params.exploration is None else torch.tensor(rollout_params.exploration)
        steps = zip(features.unbind(1), noise, strict=True)
        outputs = torch.stack(
            [network.score(encoded, None if exploration is None else draw) for encoded, draw in steps], 1
        ).flatten(0, 1)
    expected = network.select(engine.selector, outputs, torch.from_numpy(draws).flatten(0, 1), exploration)
    assert (expected != actions.flatten()).sum() <= actions.numel() * 2e-4
    return outcome, actions


@pytest.mark.parametrize(
    ("encoder", "choices"),
    [
        pytest.param(*case, marks=[pytest.mark.long] * (index % 3 > 0))  # a third meets each plugin
        for index, case in enumerate(itertools.product(["identity", "mlp", "mamba2"], HEADS_AND_SELECTORS))
    ],
    ids=str,
)
def test_fused_plays_every_built_in(device, market, encoder, choices):
    sim_config = sim_config_of(market, 45, fee=0.1, latency_us=1500)
    network = network_of(sim_config, encoder, choices[0])
    engine = FusedEngine(sim_config, network, plugin("selector", choices[1]))
    for rollout_params in (EXPLORING, RolloutParams()):
        outcome, actions = check(engine, network, 65, rollout_params)
        assert len(actions.unique()) > 2 and outcome.accounts["lots_traded"].any()


@pytest.mark.parametrize(
    ("kind", "head", "settings", "selector"),
    [
        (FusedEngine, "quantile", {"quantiles": 13, "cvar": 0.3}, "thompson"),
        (FusedEngine, "c51", {"cvar": 0.2}, "noisy"),
        *((kind, "scalar", {}, "noisy") for kind in (FusedEngine, StepEngine, CpuEngine)),
        (CpuEngine, "c51", {"cvar": 0.2}, "epsilon"),
        (CpuEngine, "quantile", {"quantiles": 13, "cvar": 0.3}, "thompson"),
    ],
)
def test_quantiles_cvar_and_noise_act_as_torch_does(device, market, kind, head, settings, selector):
    sim_config, selector = sim_config_of(market, 45), plugin("selector", selector)
    network = network_of(sim_config)
    network.head = plugin("head", head, inputs=64, actions=9, init_gain=2.0, **settings)
    if hasattr(selector, "noise_for"):
        network.noise = selector.noise_for(network.head)
    engine = kind(sim_config, network, selector)
    exploring, greedy = (
        check(engine, network, 65, rollout_params)[1] for rollout_params in (EXPLORING, RolloutParams())
    )
    assert len(exploring.unique()) > 2 and (exploring != greedy).any()


@pytest.mark.parametrize("encoder", ["identity", "mlp", "mamba2"])
@pytest.mark.parametrize(("head", "selector"), HEADS_AND_SELECTORS)
def test_the_compiled_networks_act_as_torch_does(market, encoder, head, selector):
    sim_config = sim_config_of(market, 45, fee=0.1, latency_us=1500)
    network = network_of(sim_config, encoder, head)
    engine = CpuEngine(sim_config, network, plugin("selector", selector), threads=2)
    for rollout_params, episodes in ((EXPLORING, 600), (RolloutParams(), 150), (EXPLORING, 1)):
        check(engine, network, episodes, rollout_params)


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine])
@pytest.mark.parametrize("episodes", [1, 31, 33, 1025])
def test_any_number_of_episodes(device, market, kind, episodes):
    sim_config = sim_config_of(market, 40, "pruned", latency_us=500)
    network = network_of(sim_config, "mamba2", "c51")
    check(kind(sim_config, network, plugin("selector", "thompson")), network, episodes, EXPLORING)


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine])
def test_a_tick_that_varies_by_price_and_a_book_of_few_levels(device, market, kind):
    ticks = Ticks({0: ((0, 1), (int(np.median(market.mid_ticks)), 3))})
    varied = market.changed(instrument=replace(market.instrument, ticks=ticks, depth=3))
    sim_config = sim_config_of(varied, 45, LADDER, max_position=20)
    network = network_of(sim_config)
    outcome, _ = check(kind(sim_config, network, plugin("selector", "epsilon")), network, 65, EXPLORING)
    assert outcome.ledger["maker_lots"].any()


@pytest.mark.parametrize("encoder", ["mlp", "mamba2"])
@pytest.mark.parametrize("actions", ["full", "pruned"])
@pytest.mark.long
def test_the_shape_for_many_episodes_plays_the_same(device, market, encoder, actions):
    sim_config = sim_config_of(market, 45, actions, fee=0.1, latency_us=1500)
    network = network_of(sim_config, encoder, "c51")
    engine = FusedEngine(sim_config, network, plugin("selector", "thompson"))
    usual = check(engine, network, 65, EXPLORING)[1]
    engine.rollout = Rollout(engine.gpu, sim_config, network, engine.selector, 10**6, float32=True)
    assert (check(engine, network, 65, EXPLORING)[1] == usual).all()


@pytest.mark.parametrize(
    ("encoder", "settings"),
    [
        ("mlp", {"stack": 5, "layers": 3, "width": 30}),
        ("mlp", {"stack": 2, "layers": 1, "width": 7}),
        # Neither its weights nor its activations fit in shared memory.
        pytest.param("mlp", {"width": 1024}, marks=pytest.mark.long),
        ("mamba2", {"width": 18, "heads": 3, "state": 5, "window": 7}),
        ("mamba2", {"width": 64, "heads": 1, "state": 32, "window": 32}),
        ("mamba2", {"window": 1}),
    ],
    ids=str,
)
def test_fused_at_other_sizes(device, market, encoder, settings):
    sim_config = sim_config_of(market, 70 if encoder == "mamba2" else 16)  # twice the longest context
    network = network_of(sim_config, encoder, "c51", **settings)
    check(FusedEngine(sim_config, network, plugin("selector", "thompson")), network, 33, EXPLORING)


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine])
@pytest.mark.parametrize("latency_us", [0, 700, 20_000])
def test_fills_with_size_gate_and_latency(device, market, kind, latency_us):
    sim_config = sim_config_of(market, 50, fee=0.17, latency_us=latency_us, lots=14, max_position=30)
    network = network_of(sim_config, "identity")
    rollout_params = RolloutParams(key=1, exploration=0.9, threshold=0.6, attenuation=0.8)
    check(kind(sim_config, network, plugin("selector", "epsilon")), network, 300, rollout_params)


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine])
@pytest.mark.parametrize(
    ("actions", "task"),
    [(QUOTES, "trade"), (LADDER, "execute"), ("quotes", "quote")],
    ids=["two", "ladder", "maker"],
)
@pytest.mark.parametrize(("interval", "latency_us"), [(3, 20_000), ("2ms", 700)])
def test_several_orders_with_impact_reaction_and_rebates(device, kind, actions, task, interval, latency_us):
    sizes = {"lots": 3, "max_position": 30} if task != "execute" else {"lots": 150}
    sizes |= (
        {"min_order": 3, "bps": (-1.7, 4.3)}
        if interval == 3
        else {"jitter_ns": JITTER_NS, "reaction": REACTION}
    )
    market = market_of(rough_books(0, 1500), interval)
    sim_config = sim_config_of(market, 50, actions, (-0.1, 0.3), latency_us, task, impact=0.013, **sizes)
    network = network_of(sim_config, "identity")
    outcome, _ = check(kind(sim_config, network, plugin("selector", "epsilon")), network, 65, EXPLORING)
    assert set(np.unique(outcome.sent)) == set(sim_config.commands.ravel())
    assert outcome.ledger["maker_lots"].any() and outcome.accounts["shift"]["ticks"].all()
    assert outcome.accounts["retreat_ticks"].any() == (interval != 3)


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine])
def test_a_range_of_parents_under_limits(device, market, kind):
    terms = {"min_lots": 5, "min_horizon": 3, "limit_ticks": 3, "max_participation": 0.4, "price_step": 2}
    terms |= {"min_order": 4, "bps": (0.7, 2.1)}
    sim_config = sim_config_of(market, 40, "desk", 0.1, 1500, "execute", impact=0.013, lots=90, **terms)
    network = network_of(sim_config, "identity")
    outcome, _ = check(kind(sim_config, network, plugin("selector", "epsilon")), network, 65, EXPLORING)
    assert outcome.ledger["maker_lots"].any() and len(np.unique(outcome.lengths)) > 10


def test_a_maker_s_quotes(device, market):
    sim_config = sim_config_of(market, 40, "quotes", (-0.1, 0.3), 1500, "quote", impact=0.013)
    network = network_of(sim_config, "identity")
    outcome, _ = check(
        FusedEngine(sim_config, network, plugin("selector", "epsilon")), network, 65, EXPLORING
    )
    assert outcome.ledger["maker_lots"].any() and outcome.ledger["taker_lots"].any()


def check_fills(kind, market, horizon, model, task, episodes, own_column=False, **terms):
    fill = fitted_to(market, lots=2) if model == "fitted" else model
    if own_column:
        market = market.changed(signals=Signals(columns={"mine": np.cos(np.arange(len(market)))}))
    sim_config = sim_config_of(market, horizon, fee=0.25, task=task, fill=fill, **terms)
    network = network_of(sim_config, "identity")
    # Mostly waiting, so that orders rest long enough for the queue to matter.
    network.head.linear.bias.data[0] = 100
    rollout_params = EXPLORING._replace(exploration=0.15)
    outcome, _ = check(
        kind(sim_config, network, plugin("selector", "epsilon")), network, episodes, rollout_params
    )
    assert outcome.accounts["lots_traded"].any()


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine])
@pytest.mark.parametrize("model", FILLS)
@pytest.mark.parametrize(("task", "own_column"), [("trade", False), ("execute", False), ("execute", True)])
def test_every_fill_model_and_task(device, market, kind, model, task, own_column):
    check_fills(kind, market, 50, model, task, 200, own_column, latency_us=700, lots=20)


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine])
@pytest.mark.parametrize(("actions", "task"), [("full", "execute"), (QUOTES, "trade")], ids=["one", "quotes"])
def test_exact_queues(device, kind, actions, task):
    market = market_of(mbo_of(order_flow(0, "anywhere")), 2)
    check_fills(kind, market, 50, "exact", task, 200, actions=actions, latency_us=700, lots=20, impact=0.01)


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine])
@pytest.mark.parametrize("folder", ["es", "soun"])
@pytest.mark.parametrize("task", ["trade", "execute"])
@pytest.mark.long
def test_fills_on_real_books(device, real_data, kind, folder, task):
    market = load(real_data / folder, snapshot_interval=10)
    for model in FILLS:
        check_fills(
            kind, market, 60, model, task, 1025, latency_us=500, lots=20, impact=0.009, half_life_ms=60_000
        )


@pytest.mark.parametrize("encoder", ["mlp", "mamba2"])
def test_a_host_environment_plays_through_mapped_memory_as_on_the_cpu(device, encoder):
    external, selector = plugin("task", "gym").open(600, continuous=False), plugin("selector", "epsilon")
    network = network_of(SimpleNamespace(inputs=external.inputs, orders=range(external.space.size)), encoder)
    mapped, reference = (
        kind(external, network, selector) for kind in (ExternalStepEngine, ExternalCpuEngine)
    )
    on_device = deepcopy(network).to(device)
    for rollout_params in (EXPLORING, RolloutParams(), EXPLORING._replace(key=4)):
        (ours, seen), (theirs, expected) = (
            engine.play(model, np.arange(33), rollout_params, record=True)
            for engine, model in ((mapped, on_device), (reference, network))
        )
        np.testing.assert_array_equal(ours.returns, theirs.returns)
        torch.testing.assert_close([part.cpu() for part in seen], list(expected), atol=0, rtol=0)
    next(on_device.parameters()).data.fill_(torch.nan)
    with pytest.raises(Diverged):
        mapped.play(on_device, np.arange(33), RolloutParams())


def test_step_plays_a_torch_only_encoder_with_new_weights_and_draws(device, market, caplog):
    sim_config = sim_config_of(market, 30, latency_us=500)
    first, second = (
        network_of(sim_config, TorchOnlyGru(len(sim_config.inputs)), seed=seed) for seed in (0, 1)
    )
    engine = StepEngine(sim_config, first, plugin("selector", "epsilon"))
    _, actions = check(engine, first, 33, EXPLORING)
    assert (check(engine, first, 33, EXPLORING._replace(key=9))[1] != actions).any()
    check(engine, second, 33, EXPLORING)
    check(engine, second, 33, RolloutParams())
    assert "without a CUDA graph" not in caplog.text


@pytest.mark.gpu
def test_step_plays_an_encoder_that_cannot_be_captured(market):
    class Peeking(TorchOnlyGru):
        def forward(self, observations):
            assert observations.sum().item() < 1e30
            return super().forward(observations)

    sim_config = sim_config_of(market, 30)
    network = network_of(sim_config, Peeking(len(sim_config.inputs)))
    check(StepEngine(sim_config, network, plugin("selector", "epsilon")), network, 33, EXPLORING)


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine])
@pytest.mark.parametrize(("encoder", "head"), [("mlp", "scalar"), ("mamba2", "c51")])
def test_nan_weights_are_reported(device, market, kind, encoder, head):
    sim_config = sim_config_of(market, 45, fee=0.1, latency_us=1500)
    network = network_of(sim_config, encoder, head).to(device)
    next(network.parameters()).data.fill_(torch.nan)
    with pytest.raises(Diverged):
        kind(sim_config, network, plugin("selector", "epsilon")).play(network, np.arange(3), EXPLORING)


@pytest.mark.parametrize("kind", [FusedEngine, StepEngine])
@pytest.mark.parametrize("resident_share", [0, 0.5], ids=["too large for the device", "for the host"])
@pytest.mark.long
def test_data_that_comes_in_parts_plays_the_same(device, market, monkeypatch, kind, resident_share):
    sim_config = sim_config_of(market, 40, latency_us=1500)
    network = network_of(sim_config, "mamba2", "c51").to(device)
    batches = [np.array([5] * 33), np.random.default_rng(0).integers(400, size=70)]

    def play():
        engine = kind(sim_config, network, plugin("selector", "epsilon"))
        played = (engine.play(network, starts, RolloutParams(3, 1.0), record=True) for starts in batches)
        return [(outcome.rewards, *(part.cpu().clone() for part in seen)) for outcome, seen in played]

    whole = play()
    monkeypatch.setattr("foxrl.sim.market_data.WINDOW_BYTES", sim_config.data_loader.whole_bytes // 5)
    monkeypatch.setattr("foxrl.learn.engines.device._RESIDENT_SHARE", resident_share)
    torch.testing.assert_close(play(), whole, atol=0, rtol=0)
