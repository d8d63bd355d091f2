"""Which engine the machine and the chosen plugins allow."""

from collections.abc import Mapping

from foxrl.config.schema import EngineName
from foxrl.errors import FoxrlError
from foxrl.kernels.driver import has_tensor_cores, why_no_gpu
from foxrl.learn.engines.base import MarketEngine
from foxrl.learn.engines.cpu import CpuEngine
from foxrl.learn.engines.external import ExternalCpuEngine, ExternalEngine, ExternalStepEngine
from foxrl.learn.engines.fused import FusedEngine
from foxrl.learn.engines.step import StepEngine

MARKET_ENGINES: dict[str, type[MarketEngine]] = {"fused": FusedEngine, "step": StepEngine, "cpu": CpuEngine}
EXTERNAL_ENGINES: dict[str, type[ExternalEngine]] = {"step": ExternalStepEngine, "cpu": ExternalCpuEngine}

# The fastest first, each with the slots whose plugins must have a device header.
_HEADERS = {"fused": ("fill", "encoder", "head", "selector"), "step": ("fill",), "cpu": ()}


def choose_engine(
    requested: EngineName, without_header: Mapping[str, str], is_external: bool
) -> tuple[str, str]:
    """The engine and the reason for it. `without_header` maps slots to the names of such plugins."""

    def obstacle(engine: str) -> str | None:
        if is_external and engine not in EXTERNAL_ENGINES:
            return "the task's environment runs on the host"
        missing = [f"{slot}={without_header[slot]}" for slot in _HEADERS[engine] if slot in without_header]
        if missing and not is_external:
            return f"{missing[0]} has no device header"
        if engine == "cpu":
            return None
        is_too_old = engine == "fused" and not why_no_gpu() and not has_tensor_cores()
        return "the GPU's compute capability is below 8.0" if is_too_old else why_no_gpu()

    obstacles = {engine: obstacle(engine) for engine in _HEADERS}
    fastest = next(engine for engine, cause in obstacles.items() if cause is None)
    if requested == "auto":
        causes = [cause for cause in obstacles.values() if cause]
        return fastest, causes[-1] if causes else "there is a GPU, and every plugin has a device header"
    if obstacles[requested]:
        raise FoxrlError(f"engine={requested} cannot run: {obstacles[requested]}. engine={fastest} can.")
    return requested, "you asked for it"
