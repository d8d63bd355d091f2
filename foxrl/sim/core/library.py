"""The functions of host.cpp, and the structs and constants of the headers."""

from foxrl.native.library import Library

SIMULATOR = Library("simulator")
DECLARED, bind, call = SIMULATOR.declared, SIMULATOR.bind, SIMULATOR.call
