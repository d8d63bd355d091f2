from foxrl.market.bars import BarRequest


class Fxcache(BarRequest):
    """Bars with features, from `foxrl features` or from a user's own table."""

    provides = frozenset({"bars"})
