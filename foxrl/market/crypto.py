"""What Tardis's id of an exchange and a symbol reveal of a contract."""

import re

_EXPIRY = r"[FGHJKMNQUVXZ]\d\d"
_INVERSE = {
    **dict.fromkeys(("binance-delivery", "huobi-dm", "huobi-dm-swap"), ".*"),
    **dict.fromkeys(("okex-swap", "okex-futures"), r"\w+-USD-.*"),
    "bitmex": rf"XBT(USD|EUR|JPY)?({_EXPIRY})?|ETHUSD({_EXPIRY})?_ETH",
    "deribit": r"[A-Z]+-(PERPETUAL|\d+[A-Z]{3}\d\d|FS-.*)",
    "bybit": rf"\w+USD({_EXPIRY})?",
    "bitget-futures": rf"\w+USD({_EXPIRY}|_DMCBL.*)?",
    "cryptofacilities": "[PF]I_.*",
    "gate-io-futures": "BTC_USD",
    "kucoin-futures": rf"\w+USDM|XBTM{_EXPIRY}",
    "phemex": "BTCUSD|CETHUSD",
}
_OF_DERIVATIVES = (
    r".*-(futures|swap|derivatives)|bitmex|bybit|cryptofacilities|delta|dydx.*|hyperliquid|phemex"
)
_DATED = rf"\d{{6}}$|\d[A-Z]{{3}}\d\d|{_EXPIRY}$"


def is_inverse(exchange: str, symbol: str) -> bool:
    """Whether its size is in dollars, and its profit in coins."""
    return exchange in _INVERSE and bool(re.fullmatch(_INVERSE[exchange], symbol.upper()))


def is_perpetual(exchange: str, symbol: str) -> bool:
    is_undated = re.fullmatch(_OF_DERIVATIVES, exchange) and not re.search(_DATED, symbol.upper())
    return bool(is_undated) or "PERP" in re.split("[-_]", symbol.upper().replace("PERPETUAL", "PERP"))[1:]
