import pytest

from foxrl.errors import FoxrlError
from foxrl.kernels import nvcc
from foxrl.kernels.compose import compose
from foxrl.learn.engines.foreign import mailbox_source
from foxrl.learn.engines.fused import Rollout
from foxrl.learn.engines.step import step_source
from foxrl.learn.rounds.fused import round_source
from foxrl.learn.rounds.updates import learner_source
from tests.support.books import rough_tape
from tests.support.host_gpu import HostGpu
from tests.support.parts import environment_of, flow_network, market_of, network_of, plugin

pytestmark = pytest.mark.skipif(nvcc.find_nvcc() is None, reason="needs nvcc")

ELF = b"\x7fELF"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture(scope="module")
def environment():
    return environment_of(market_of(rough_tape(0, 50)), 5)


@pytest.mark.parametrize("file", ["munchausen_target.cu", "c51_target.cu", "c51_loss.cu"])
def test_losses_compile(file):
    assert nvcc.compile_cubin(compose(file), "sm_90").startswith(ELF)


def test_steps_compile(environment):
    for source in (step_source(environment, 11), mailbox_source(4, 4, ())):
        assert nvcc.compile_cubin(source, "sm_90").startswith(ELF)


@pytest.mark.parametrize(
    ("encoder", "head", "selector", "architecture"),
    [
        ("identity", "scalar", "greedy", "sm_80"),
        ("mlp", "quantile", "noisy", "sm_89"),
        ("mamba2", "c51", "thompson", "sm_90"),
    ],
)
def test_the_fused_path_compiles(environment, encoder, head, selector, architecture):
    network, actions = network_of(environment, encoder, head), len(environment.orders)
    if selector == "noisy":
        network.noise = plugin("selector", selector).noise_for(network.head)
    controller = plugin("controller", "threshold_kelly").device_code()
    for source in (
        Rollout(
            HostGpu(None), environment, network, plugin("selector", selector), 10**5, float32=False
        ).source,
        learner_source(network, actions, double_q=True, imitates=True, float32=False),
        round_source(network, controller, actions, longest_period=100),
    ):
        assert nvcc.compile_cubin(source, architecture).startswith(ELF)


def test_the_flow_map_s_kernels_compile():
    adapted = environment_of(market_of(rough_tape(0, 50)), 5, "continuous")
    network = flow_network(len(adapted.inputs), 2, chunk=2)
    rollout = Rollout(HostGpu(None), adapted, network, plugin("selector", "one_step"), 1, float32=True)
    for source in (rollout.source, step_source(adapted, 66), mailbox_source(4, 66, (2,))):
        assert nvcc.compile_cubin(source, "sm_90").startswith(ELF)


def test_the_cache_follows_headers_and_survives_damage(tmp_path):
    header = tmp_path / "mine.cuh"
    source = f'#include "{header}"\nextern "C" __global__ void put(int* to) {{ *to = VALUE; }}'
    header.write_text("constexpr int VALUE = 1;")
    first = nvcc.compile_cubin(source, "sm_90")
    (stored,) = nvcc.cache_folder().iterdir()
    written = stored.stat().st_mtime_ns
    assert nvcc.compile_cubin(source, "sm_90") == first and stored.stat().st_mtime_ns == written

    stored.write_bytes(stored.read_bytes()[:100])
    assert len(nvcc.compile_cubin(source, "sm_90")) > 100
    header.write_text("constexpr int VALUE = 2;")
    nvcc.compile_cubin(source, "sm_90")
    assert len(list(nvcc.cache_folder().iterdir())) == 2


def test_a_broken_header_is_explained():
    with pytest.raises(FoxrlError, match=r"(?s)engine=step.*nonsense"):
        nvcc.compile_cubin("nonsense here;", "sm_90")
