"""Writes the CUDA source of a kernel for the chosen plugins and sizes."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_

from foxrl.contracts.device import DeviceCode

LANES = 32
_INTEGERS = {1: "char", 4: "int", 8: "long long"}


def compose(
    file: str,
    parts: Mapping[str, DeviceCode] | None = None,
    sizes: Mapping[str, int] | None = None,
    commands: Sequence[Sequence[int]] = (),
    workers: int = 1,
    rows: int = LANES,
    float32: bool = True,
    continuous: bool = False,
    command_bytes: int = 1,
    has_min_order: bool = False,
) -> str:
    """`parts` become type aliases, `sizes` constants, and `commands` the function `command_of(action, leg)`.

    Without `float32`, matrix products are in TF32.
    """
    parts = parts or {}
    command_of = "".join(
        f"action == {action} && leg == {leg} ? {command} : "
        for action, row in enumerate(commands)
        for leg, command in enumerate(row)
        if command
    )
    # It tells the compiler which fields no command has, so that it can leave out their code.
    used_bits = reduce(or_, (command for row in commands for command in row), 0)
    lines = [
        f"#define FOXRL_WORKERS {workers}",
        f"#define FOXRL_ROWS {rows}",
        f"#define FOXRL_FLOAT32 {int(float32)}",
        f"#define FOXRL_CONTINUOUS {int(continuous)}",
        f"#define FOXRL_MIN_ORDER {int(has_min_order)}",
        f"#define FOXRL_STORED_COMMAND unsigned {_INTEGERS[command_bytes]}",
        '#include "tile.cuh"',
        *(f'#include "{part.header}"' for part in parts.values()),
        *(f"using {alias} = {part.struct};" for alias, part in parts.items()),
        *(f"constexpr int {name} = {int(size)};" for name, size in (sizes or {}).items()),
        f"constexpr long long USED_BITS = {-1 if continuous else used_bits}LL;",
        f"DEVICE long long command_of(int action, int leg) {{ return ({command_of}0) & USED_BITS; }}",
        f'#include "{file}"',
    ]
    return "\n".join(lines) + "\n"
