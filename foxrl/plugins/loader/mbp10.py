from foxrl.market.dataset.databento_loader import DatabentoLoader
from foxrl.market.formats.schemas import TEN_LEVELS


class Mbp10(DatabentoLoader):
    """Databento MBP-10, MBP-1 or BBO in any of their forms, from a file or a folder tree."""

    schema, holds = TEN_LEVELS, "MBP-10"
