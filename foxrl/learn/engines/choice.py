"""Which engine the machine and the chosen plugins allow."""

from collections.abc import Mapping

from foxrl.errors import FoxrlError
from foxrl.kernels.driver import why_no_gpu
from foxrl.learn.engines.base import Engine
from foxrl.learn.engines.cpu import CpuEngine
from foxrl.learn.engines.fused import FusedEngine
from foxrl.learn.engines.step import StepEngine
from foxrl.slots import EngineName

# The fastest first, each with the slots whose plugins must have a device header.
_ENGINES: dict[type[Engine], tuple[str, ...]] = {
    FusedEngine: ("fill", "encoder", "head", "selector"),
    StepEngine: ("fill",),
    CpuEngine: (),
}


def choose_engine(requested: EngineName, without_header: Mapping[str, str]) -> tuple[type[Engine], str]:
    """The engine and the reason for it. `without_header` maps slots to the names of such plugins."""

    def obstacle(engine: type[Engine]) -> str | None:
        missing = [f"{slot}={without_header[slot]}" for slot in _ENGINES[engine] if slot in without_header]
        if missing:
            return f"{missing[0]} has no device header"
        return None if engine is CpuEngine else why_no_gpu()

    obstacles = {engine: obstacle(engine) for engine in _ENGINES}
    fastest = next(engine for engine, cause in obstacles.items() if cause is None)
    if requested == "auto":
        causes = [cause for cause in obstacles.values() if cause]
        return fastest, causes[-1] if causes else "there is a GPU, and every plugin has a device header"
    engine = next(engine for engine in _ENGINES if engine.name == requested)
    if obstacles[engine]:
        raise FoxrlError(f"engine={requested} cannot run: {obstacles[engine]}. engine={fastest.name} can.")
    return engine, "you asked for it"
