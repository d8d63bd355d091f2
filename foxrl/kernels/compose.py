"""Writes the CUDA source of a kernel for the chosen plugins and sizes."""

from collections.abc import Mapping, Sequence

from foxrl.contracts.device import DeviceCode

LANES = 32


def compose(
    file: str,
    parts: Mapping[str, DeviceCode] | None = None,
    sizes: Mapping[str, int] | None = None,
    orders: Sequence[int] = (),
    workers: int = 1,
    rows: int = LANES,
    float32: bool = True,
    continuous: bool = False,
    sized_orders: bool = False,
) -> str:
    """`parts` become type aliases, `sizes` constants, and `orders` the function `order_of(action)`.

    Without `float32`, matrix products are in TF32. Without `sized_orders`, an order is stored in one byte.
    """
    parts = parts or {}
    order_of = "".join(f"action == {action} ? {int(order)} : " for action, order in enumerate(orders))
    lines = [
        f"#define FOXRL_WORKERS {workers}",
        f"#define FOXRL_ROWS {rows}",
        f"#define FOXRL_FLOAT32 {int(float32)}",
        f"#define FOXRL_CONTINUOUS {int(continuous)}",
        f"#define FOXRL_SIZED_ORDERS {int(sized_orders)}",
        '#include "tile.cuh"',
        *(f'#include "{part.header}"' for part in parts.values()),
        *(f"using {alias} = {part.struct};" for alias, part in parts.items()),
        *(f"constexpr int {name} = {int(size)};" for name, size in (sizes or {}).items()),
        f"DEVICE int order_of(int action) {{ return {order_of}0; }}",
        f'#include "{file}"',
    ]
    return "\n".join(lines) + "\n"
