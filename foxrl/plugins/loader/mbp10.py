from dataclasses import replace
from functools import partial

from foxrl.market.dataset.databento_loader import DatabentoLoader
from foxrl.market.dataset.file_loader import Files
from foxrl.market.formats.schemas import TEN_LEVELS
from foxrl.market.rows import Market
from foxrl.messages import quietly


class Mbp10(DatabentoLoader):
    """Databento MBP-10 in any of its forms, from a file or a folder tree."""

    schema, holds = TEN_LEVELS, "MBP-10"

    def market(self, files: Files) -> Market:
        return replace(super().market(files), as_released=partial(quietly, self._as_released))

    def _as_released(self) -> Market:
        return super().market(self.read(as_released=True))
