from collections.abc import Sequence


class NoController:
    """The gate stays open and orders keep their full size."""

    threshold = 0.5
    attenuation = 1.0

    def update(self, trade_rate: float, returns: Sequence[float]) -> None:
        pass
