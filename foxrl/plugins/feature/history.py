"""Features with a long memory, which reaches back before the episode. Each number is a half-life in rows."""

from foxrl.market.features.compiled import CompiledFeature

_HALF_LIVES = {"imbalance": (2, 8, 32, 128, 512), "move": (2, 8, 32, 128, 512), "volume": (8, 128)}
_OF_VOLATILITY, _OF_TRADE_PRICES = (16, 256), (1, 4, 16)


class Averages(CompiledFeature):
    """Of the imbalance at the touch, the mid's moves, and signed volume."""

    kind = "AVERAGES"
    columns = signed = tuple(f"{name}_{rows}" for name, some in _HALF_LIVES.items() for rows in some)


class ShortAverages(CompiledFeature):
    """Without the slow ones, which tell one day from another, and so let a network memorise them."""

    kind = "SHORT_AVERAGES"
    columns = signed = tuple(
        f"{name}_{rows}" for name, some in _HALF_LIVES.items() for rows in some if rows <= 32
    )


class Relative(CompiledFeature):
    """The price, the spread, the volume and the queues, each against what has been usual of late."""

    kind = "RELATIVE"
    signed = ("price_2", "price_8", "price_32", "sizes")
    columns = (*signed, "log_spread", "spread_4", "spread_32", "volume_4", "volume_32", "volatility", "queue")


class TradePrices(CompiledFeature):
    """The average price of recent rows' trades, less the mid, as the inverse sinh of that in ticks."""

    kind = "TRADE_PRICES"
    columns = signed = tuple(f"over_{rows}" for rows in _OF_TRADE_PRICES)


class Volatility(CompiledFeature):
    """ln(1 + the root mean square of the mid's moves in ticks)"""

    kind = "VOLATILITY"
    columns, signed = tuple(f"over_{rows}" for rows in _OF_VOLATILITY), ()
