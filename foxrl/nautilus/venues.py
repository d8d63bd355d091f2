"""What a strategy can find out about where it runs."""

from typing import Any

from nautilus_trader.adapters.databento.loaders import DatabentoDataLoader
from nautilus_trader.adapters.sandbox.execution import SandboxExecutionClient

from foxrl.errors import FoxrlError


def is_sandbox(msgbus: Any, venue: Any) -> bool:
    """A strategy cannot see execution clients, but the sandbox's listens to its venue's data."""
    owners = (getattr(each.handler, "__self__", None) for each in msgbus.subscriptions())
    return any(isinstance(owner, SandboxExecutionClient) and owner.venue == venue for owner in owners)


def usual_book_feed(venue: Any) -> str:
    """Databento's client gives deltas only by order, and those of crypto exchanges only by level."""
    try:
        DatabentoDataLoader().get_dataset_for_venue(venue)
    except ValueError:
        return "L2"
    return "L3"


def check_instrument(instrument: Any, instrument_id: Any, tick_size: float, lot_size: float) -> None:
    if instrument is None:
        raise FoxrlError(f"NautilusTrader knows no instrument {instrument_id}. Add it first.")
    if abs(float(instrument.price_increment) - tick_size) > 1e-9 * tick_size:
        raise FoxrlError(
            f"{instrument_id} has a tick of {instrument.price_increment}, and the policy was trained on "
            f"one of {tick_size:g}."
        )
    step = float(instrument.size_increment)
    if step != lot_size and (lot_size != 1 or step % 1):
        raise FoxrlError(
            f"{instrument_id} has sizes in steps of {instrument.size_increment}, and the policy was trained "
            f"on steps of {lot_size:g}. Train it with loader.lot_size={instrument.size_increment}."
        )
