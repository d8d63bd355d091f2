"""Runs a foxrl policy in NautilusTrader, which sends the orders. It needs the `nautilus` extra."""

try:
    import nautilus_trader  # noqa: F401
except ImportError as error:
    raise ImportError(f"foxrl.nautilus needs NautilusTrader: pip install '.[nautilus]' ({error})") from error

from foxrl.nautilus.loading import load_mbp10
from foxrl.nautilus.strategy import PolicyConfig, PolicyStrategy

__all__ = ["PolicyConfig", "PolicyStrategy", "load_mbp10"]
