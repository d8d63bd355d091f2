"""Reads plain structs, enums and integer constants from C++ sources, so that they are declared once."""

import ctypes
import re
from pathlib import Path
from typing import Any

import numpy as np

_NUMBERS = {"int": "i4", "long long": "i8", "float": "f4", "double": "f8", "signed char": "i1"}
_NUMBERS |= {"unsigned": "u4", "unsigned long long": "u8", "unsigned char": "u1", "unsigned short": "u2"}
_SCALARS = {"Index": ctypes.c_int64, "Command": ctypes.c_int64, "double": ctypes.c_double}
_TYPE = r"(?:unsigned |signed )?(?:long long|char|short)|\w+"
_MEMBERS = re.compile(rf"\s*(?:const )?(?P<type>{_TYPE})(?P<pointer>\*?) (?P<names>[\w\s,\[\]]+)")
_NAME = re.compile(r"(\w+)((?:\[\w+\])*)")


class Declarations:
    def __init__(self, *paths: Path) -> None:
        self._text = re.sub(r"//.*", "", "\n".join(path.read_text(encoding="utf-8") for path in paths))

    def constant(self, name: str) -> int:
        """Of `constexpr int NAME = 7;`"""
        return int(self._only(rf"^constexpr (?:int|long long) {name} = (-?\w+);"), 0)

    def enum(self, name: str) -> list[str]:
        """The names of a plain one, whose values are their places."""
        return re.findall(r"\w+", self._only(rf"^enum {name} {{(.*?)}};"))

    def struct(self, name: str) -> np.dtype:
        """Its members are numbers, pointers, such structs, and arrays of these. Any methods come last."""
        body = self._only(rf"^struct (?:alignas\(\d+\) |PACKED )?{name} {{(.*?)(?:^\s*DEVICE |}};)")
        fields: list[tuple[Any, ...]] = []
        for statement in body.split(";")[:-1]:
            if not (members := _MEMBERS.fullmatch(statement)):
                raise ValueError(f"Python cannot read this member of {name}: {statement.strip()}")
            kind = (
                np.uintp
                if members["pointer"]
                else _NUMBERS.get(members["type"]) or self.struct(members["type"])
            )
            for field, lengths in _NAME.findall(members["names"]):
                sizes = re.findall(r"\w+", lengths)
                shape = tuple(int(size) if size.isdecimal() else self.constant(size) for size in sizes)
                fields.append((field, kind, shape))
        return np.dtype(fields, align=f"struct PACKED {name} " not in self._text)

    def parameters(self, function: str) -> list[Any]:
        """The ctypes of an exported one's. Each is an address, a double, or a 64-bit integer."""
        declared = self._only(rf"^EXPORT \w+ {function}\((.*?)\) {{").split(",")
        return [
            ctypes.c_void_p if re.search("[*&]", each) else _SCALARS[each.split()[0]] for each in declared
        ]

    def _only(self, pattern: str) -> str:
        (found,) = re.findall(pattern, self._text, re.MULTILINE | re.DOTALL)
        return str(found)
