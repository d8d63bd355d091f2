"""The functions of host.cpp, and the structs and constants of the headers."""

from foxrl.native.library import Library

_MARKET = Library("market")
DECLARED, bind, call = _MARKET.declared, _MARKET.bind, _MARKET.call
