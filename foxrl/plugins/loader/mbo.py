from foxrl.market.dataset.databento_loader import DatabentoLoader
from foxrl.market.formats.schemas import ORDERS


class Mbo(DatabentoLoader):
    """Databento MBO, order by order, in any of its forms, from a file or a folder tree."""

    schema, holds = ORDERS, "MBO"
