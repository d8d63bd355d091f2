"""Features of what happened since the row before."""

from foxrl.market.features.compiled import CompiledFeature


class OrderFlow(CompiledFeature):
    """The order-flow imbalance of each level between two rows, against the mean size of a level."""

    kind = "ORDER_FLOW"
    columns = signed = ("level_1", "level_2", "level_3", "deeper")


class SignedVolume(CompiledFeature):
    kind = "SIGNED_VOLUME"
    columns, signed = ("net", "log_lots"), ("net",)
