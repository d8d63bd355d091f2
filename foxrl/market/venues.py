"""What Databento's id of a publisher says of its venue."""

from typing import NamedTuple

from foxrl.contracts.data import FUTURES_DAY
from foxrl.market.calendars import US_EQUITIES_DAY

_CME = 1
_US_EQUITIES = {*range(2, 97), 108, 109, *range(111, 136)} - {57, 58, 84, 85}  # and options
_MATCHING = {
    **dict.fromkeys((9, 44, 53, 67, 92, 122), "by parity"),  # NYSE
    **dict.fromkeys((4, 76, 127), "pro rata"),  # Nasdaq PSX
}
# CME's other products trade from 17:00 to 16:00 in Chicago.
_CME_CALENDARS = {
    **dict.fromkeys(("ES", "MES", "NQ", "MNQ", "RTY", "M2K", "YM", "MYM"), "CME_Equity"),
    **dict.fromkeys(("ZC", "ZW", "KE", "ZS", "ZM", "ZL", "ZO", "ZR"), "CMEGlobex_Grains"),
    **dict.fromkeys(("LE", "GF", "HE"), "CMEGlobex_Livestock"),
}


class Venue(NamedTuple):
    day_start: str
    calendar: str | None
    matching: str | None  # if it is not first in, first out


def venue_of(publisher_id: int, product: str | None = None) -> Venue:
    """`product` is a future's root, such as ES."""
    if publisher_id in _US_EQUITIES:
        return Venue(US_EQUITIES_DAY, "XNYS", _MATCHING.get(publisher_id))
    return Venue(
        FUTURES_DAY, _CME_CALENDARS.get(product or "", "CMES") if publisher_id == _CME else None, None
    )
