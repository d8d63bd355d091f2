"""Without a GPU: every kernel compiles, and keeps to its registers."""

import re

import pytest
from torch import nn

from foxrl.errors import FoxrlError
from foxrl.kernels import nvrtc
from foxrl.learn.all_actions.fused import BranchKernel
from foxrl.learn.dqn.rounds.fused import round_source
from foxrl.learn.dqn.rounds.updates import learner_source
from foxrl.learn.engines.choice import choose_engine
from foxrl.learn.engines.external import external_step_source
from foxrl.learn.engines.fused import Rollout
from foxrl.learn.engines.step import step_source
from foxrl.learn.policy_kernels import policy_source
from tests.sim.order_flow import order_flow
from tests.support.books import rough_books
from tests.support.host_gpu import HostGpu
from tests.support.orders import mbo_of
from tests.support.parts import REACTION, flow_network, market_of, network_of, plugin, sim_config_of

pytestmark = pytest.mark.skipif(nvrtc.nvrtc_version() is None, reason="needs NVRTC")

USAGE = re.compile(r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers", re.DOTALL)
MEASURED_WITH = (13, 0)
SMALL = (64, 0)  # the budget of any kernel that a case does not name
FEW, MANY = 32, 10**5  # episodes, which decide a rollout's shape
WITH_IMPACT = {
    "impact": ("full", {"impact": 0.01}),
    "desk": ("desk", {"impact": 0.01, "task": "execute"}),
    "crypto": ("desk", {"impact": 0.01, "task": "execute", "bps": (2.0, 5.0), "lots": 9, "min_order": 2}),
    "reacting": ("desk", {"impact": 0.01, "task": "execute", "reaction": REACTION}),
    "quotes": ("quotes", {"impact": 0.01, "task": "quote"}),
}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def simulated(actions):
    if actions == "exact":
        return sim_config_of(market_of(mbo_of(order_flow(0, "anywhere"))), 5, fill="exact", impact=0.01)
    table, terms = WITH_IMPACT.get(actions, (actions, {}))
    return sim_config_of(market_of(rough_books(0, 50)), 5, table, **terms)


def network_with(encoder, head, selector, actions="full"):
    network = network_of(simulated(actions), encoder, head)
    if selector == "noisy":
        network.noise = plugin("selector", selector).noise_for(network.head)
    return network


def rollout(encoder, head, selector, actions, episodes):
    network, chosen = network_with(encoder, head, selector, actions), plugin("selector", selector)
    return Rollout(HostGpu(None), simulated(actions), network, chosen, episodes, float32=False).source


def branches(actions):
    network, chosen = network_with("mlp", "scalar", "softmax", actions), plugin("selector", "softmax")
    return BranchKernel(HostGpu(None), simulated(actions), network, chosen, MANY, float32=True).source


def flow_rollout():
    adapted = simulated("continuous")
    network = flow_network(len(adapted.inputs), 2, chunk=2)
    return Rollout(HostGpu(None), adapted, network, plugin("selector", "one_step"), FEW, float32=True).source


def learner(encoder, head, selector, kilobytes, stint=1):
    network = network_with(encoder, head, selector)
    return learner_source(
        network, 9, True, imitates=True, float32=False, shared_bytes=kilobytes * 1024, stint=stint
    )


def policy(file, flag):
    network = network_of(simulated("desk"))
    parts = nn.ModuleList([network, nn.Linear(network.encoder.width, 1)][: 1 + (file == "ppo.cu")])
    return policy_source(file, parts, float32=False, **{flag: True})


def around(*plugins):
    controller = plugin("controller", "threshold_kelly").device_code()
    return round_source(network_with(*plugins), controller, 9, longest_interval=100)


def step(actions):
    return step_source(simulated(actions), 11)


def case(source, *arguments, architecture="sm_90", **budgets):
    name = "-".join(map(str, [source.__name__, *arguments, architecture]))
    is_long = architecture == "sm_90" and MANY in arguments and "full" not in arguments
    is_long |= source is learner and "mamba2" in arguments and architecture != "sm_90"
    return pytest.param(source, arguments, architecture, budgets, id=name, marks=[pytest.mark.long] * is_long)


LINEAR, NOISY, MAMBA = (
    ("identity", "scalar", "greedy"),
    ("mlp", "quantile", "noisy"),
    ("mamba2", "c51", "thompson"),
)


# A budget is registers a thread, and bytes spilled. Each is a little above what was measured. Before you
# raise one, time the kernel with benchmarks/against_checkout.py.
@pytest.mark.parametrize(
    ("source", "arguments", "architecture", "budgets"),
    [
        case(rollout, *MAMBA, "full", FEW, rollout=(96, 220)),
        case(rollout, *MAMBA, "full", MANY, rollout=(96, 640)),
        case(rollout, *MAMBA, "impact", MANY, rollout=(128, 580)),
        case(rollout, *MAMBA, "exact", MANY, rollout=(128, 600)),
        case(rollout, *NOISY, "desk", FEW, rollout=(128, 130)),
        case(rollout, *NOISY, "crypto", FEW, rollout=(128, 200)),
        case(rollout, *NOISY, "reacting", FEW, rollout=(128, 200)),
        case(rollout, *MAMBA, "quotes", MANY, rollout=(96, 1520)),
        case(rollout, *MAMBA, "pruned", FEW, rollout=(96, 0)),
        case(rollout, *MAMBA, "pruned", MANY, rollout=(96, 300)),
        case(rollout, *LINEAR, "pruned", MANY, rollout=(72, 100)),
        case(rollout, *LINEAR, "full", MANY, architecture="sm_80", rollout=(72, 390)),
        case(rollout, *NOISY, "full", MANY, architecture="sm_89", rollout=(72, 450)),
        case(rollout, *LINEAR, "pruned", FEW, architecture="sm_86", rollout=(112, 0)),
        case(rollout, *MAMBA, "pruned", FEW, architecture="sm_120", rollout=(96, 20)),
        case(branches, "desk", branches=(96, 360)),
        case(flow_rollout, rollout=(96, 250)),
        case(learner, *MAMBA, 227, gradient=(128, 40), value_spread=(116, 0)),
        case(learner, *MAMBA, 99, architecture="sm_86", gradient=(128, 90), value_spread=(128, 40)),
        case(learner, *MAMBA, 163, 50, architecture="sm_80", gradient=(128, 140), value_spread=(128, 0)),
        case(learner, *MAMBA, 99, architecture="sm_120", gradient=(128, 20), value_spread=(128, 0)),
        case(learner, *LINEAR, 163, architecture="sm_80", gradient=(84, 0)),
        case(learner, *NOISY, 99, architecture="sm_89", gradient=(128, 0), value_spread=(80, 0)),
        case(policy, "fitting.cu", "CLONES", gradient=(120, 0)),
        case(policy, "ppo.cu", "IMITATES", gradient=(88, 0), assess=(80, 0)),
        case(policy, "ppo.cu", "IMITATES", architecture="sm_86", gradient=(88, 0), assess=(80, 0)),
        case(around, *MAMBA, open_round=(144, 0)),
        case(around, *LINEAR, architecture="sm_80", open_round=(144, 0)),
        case(around, *NOISY, architecture="sm_89", open_round=(144, 0)),
        case(around, *LINEAR, architecture="sm_86", open_round=(144, 0)),
        case(around, *MAMBA, architecture="sm_120", open_round=(144, 0)),
        case(step, "full", advance_all=(160, 0)),
        case(step, "continuous", advance_all=(160, 0)),
        case(external_step_source, 4, 4, ()),
        case(external_step_source, 4, 66, (2,)),
    ],
)
def test_a_kernel_compiles_within_its_registers(source, arguments, architecture, budgets):
    cubin, log = nvrtc.compile_afresh(source(*arguments), architecture, ["--ptxas-options=-v", "--no-cache"])
    usage = {name: (int(registers), int(spilled)) for name, spilled, registers in USAGE.findall(log)}
    assert cubin.startswith(b"\x7fELF") and usage and budgets.keys() <= usage.keys() and "warning" not in log
    if nvrtc.nvrtc_version() != MEASURED_WITH:
        pytest.skip("It compiles, but the budgets are for the NVRTC of constraints.txt")
    for name, (registers, spilled) in usage.items():
        most_registers, most_spilled = budgets.get(name, SMALL)
        assert registers <= most_registers and spilled <= most_spilled, (name, registers, spilled)


def test_the_cache_follows_headers_and_survives_damage(tmp_path):
    outer, header = tmp_path / "mine.cuh", tmp_path / "inner.cuh"
    outer.write_text('#include "inner.cuh"')
    source = f'#include "{outer}"\nextern "C" __global__ void put(int* to) {{ *to = VALUE; }}'
    header.write_text("constexpr int VALUE = 1;")
    first = nvrtc.compile_cubin(source, "sm_90")
    (stored,) = nvrtc.cache_folder().iterdir()
    written = stored.stat().st_mtime_ns
    assert nvrtc.compile_cubin(source, "sm_90") == first and stored.stat().st_mtime_ns == written

    stored.write_bytes(stored.read_bytes()[:100])
    assert len(nvrtc.compile_cubin(source, "sm_90")) > 100
    header.write_text("constexpr int VALUE = 2;")
    nvrtc.compile_cubin(source, "sm_90")
    assert len(list(nvrtc.cache_folder().iterdir())) == 2


def test_a_broken_header_is_explained():
    with pytest.raises(FoxrlError, match=r"(?s)engine=step.*nonsense"):
        nvrtc.compile_cubin("nonsense here;", "sm_90")


def test_a_card_that_the_compiler_does_not_know_leaves_the_cpu(monkeypatch):
    monkeypatch.setattr("foxrl.learn.engines.choice.why_no_gpu", lambda: nvrtc.why_not_for((3, 5)))
    with pytest.raises(FoxrlError, match=r"compute capability 3\.5, and this NVRTC.*engine=cpu can"):
        choose_engine("fused", {}, False)
    assert nvrtc.why_not_for((9, 0)) is None
