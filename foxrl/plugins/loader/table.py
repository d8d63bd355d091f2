import re
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from foxrl.config.validate import Day, Text
from foxrl.errors import FoxrlError, suggest
from foxrl.files import user_path
from foxrl.market.dataset.folder import find_files
from foxrl.market.dataset.table_loader import TableLoader, Tables
from foxrl.market.formats.streams import BadFile
from foxrl.market.table.layout import VOLUMES, Columns, Layout, Shape, TimeUnit
from foxrl.market.table.reader import Terms

_DAY_IN_NAME = re.compile(r"(?<!\d)((?:199|20\d)\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3]\d)(?!\d)")


@dataclass(frozen=True, kw_only=True)
class Table(TableLoader):
    """Your own tables of snapshots, quote updates or level updates, in CSV, Parquet or JSON Lines."""

    trades: Text | None = None
    shape: Shape = "snapshots"
    columns: dict[str, Text | None] = field(default_factory=dict)
    header: list[Text] | None = None
    trade_header: list[Text] | None = None
    symbol_in_name: bool = False
    date: Literal["name"] | Day | None = None
    day_start_hour: Annotated[int, Field(ge=0, le=23)] = 0
    time_unit: TimeUnit | None = None
    time_format: Text | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        columns = self._columns
        volumes = [f"loader.columns.{key}" for key in VOLUMES if getattr(columns, key)]
        in_rows = not self.trades and bool(columns.trade_price or columns.trade_size)
        has_date = self.date or columns.date
        for is_wrong, cause in (
            (
                volumes and self.shape != "snapshots",
                "A volume or turnover needs loader.shape=snapshots. An update's size is loader.columns.size.",
            ),
            (
                volumes and (self.trades or in_rows),
                "Give either the trades, or a volume or turnover, not both.",
            ),
            (
                (columns.volume and columns.total_volume) or (columns.turnover and columns.total_turnover),
                "Give a volume or turnover either for each row or as a running total, not both.",
            ),
            (
                in_rows and not (columns.trade_price and columns.trade_size),
                "Trades among the books need both loader.columns.trade_price and loader.columns.trade_size.",
            ),
            (
                columns.is_snapshot and self.shape != "levels",
                "loader.columns.is_snapshot needs loader.shape=levels.",
            ),
            (self.date and columns.date, "Give either loader.date or loader.columns.date, not both."),
            (
                self.time_unit and not has_date,
                "loader.time_unit is for counts since midnight, so it needs "
                "loader.date or loader.columns.date. The unit of a count since 1970 shows by itself.",
            ),
        ):
            if is_wrong:
                raise FoxrlError(cause)
        if self.time_format:
            try:
                datetime.strptime(f"{datetime.now().astimezone():{self.time_format}}", self.time_format)
            except (ValueError, re.error):
                raise FoxrlError(
                    f"loader.time_format={self.time_format} is not possible. Use the codes of Python's "
                    "strptime, as in %d/%m/%Y %H:%M:%S.%f."
                ) from None

    @cached_property
    def _columns(self) -> Columns:
        for key in self.columns.keys() - Columns._fields:
            raise FoxrlError(f"There is no setting loader.columns.{key}. {suggest(key, Columns._fields)}")
        return Columns(**{key: name for key, name in self.columns.items() if name})

    @cached_property
    def _is_one_table(self) -> bool:
        return self.trades is not None and user_path(self.trades).resolve() == user_path(self.path).resolve()

    @property
    def terms(self) -> Terms:
        return super().terms._replace(day_start=f"{self.day_start_hour:02}:00 {self.timezone}")

    def tables(self) -> Tables:
        """The trades may lie within the books' folder."""
        books = find_files(user_path(self.path), self.holds, self.suffixes)
        trades = find_files(user_path(self.trades), self.holds, self.suffixes) if self.trades else []
        if self._is_one_table:
            return Tables(books, [])
        of_books, of_trades = ({path.resolve() for path in paths} for paths in (books, trades))
        if of_books < of_trades:
            return Tables(books, [path for path in trades if path.resolve() not in of_books])
        return Tables([path for path in books if path.resolve() not in of_trades] or books, trades)

    def layout(self, path: Path, of_trades: bool) -> Layout:
        columns = self._columns
        if of_trades and self.shape != "snapshots":  # an update's side is not an aggressor's
            columns = columns._replace(side="side")
        return Layout(
            shape="trades" if of_trades else self.shape,
            columns=columns,
            header=tuple((self.trade_header if of_trades else self.header) or ()),
            timezone=self.timezone,
            day=_day_in(path) if isinstance(self.date, str) and self.date == "name" else self.date,
            day_start_hour=self.day_start_hour,
            time_unit=self.time_unit,
            time_format=self.time_format,
            symbol=re.split("[_.]", path.name)[0] if self.symbol_in_name else None,
            has_trade_table=bool(self.trades) and not self._is_one_table,
            has_trade_columns=self._is_one_table and self.shape == "snapshots",
        )


def _day_in(path: Path) -> date:
    try:
        ((year, month, day),) = set(_DAY_IN_NAME.findall(path.name))
        return date(int(year), int(month), int(day))
    except ValueError:
        raise BadFile(
            path, "does not have one date in its name, such as 20240131. Give loader.date=2024-01-31."
        ) from None
