"""Reads plain structs and integer constants from C++ sources, so that they are declared once."""

import re
from pathlib import Path
from typing import Any

import numpy as np

_NUMBERS = {"int": "i4", "long long": "i8", "float": "f4", "double": "f8"}
_MEMBERS = re.compile(
    r"\s*(?:const )?(?P<type>long long|signed char|\w+)(?P<pointer>\*?) (?P<names>[\w\s,\[\]]+)"
)
_NAME = re.compile(r"(\w+)(?:\[(\w+)\])?")


class Declarations:
    def __init__(self, *paths: Path) -> None:
        self._text = re.sub(r"//.*", "", "\n".join(path.read_text(encoding="utf-8") for path in paths))

    def constant(self, name: str) -> int:
        """Of `constexpr int NAME = 7;`"""
        return int(self._only(rf"^constexpr int {name} = (-?\w+);"), 0)

    def struct(self, name: str) -> np.dtype:
        """Its members are numbers, pointers, such structs, and arrays of these. Any methods come last."""
        body = self._only(rf"^struct (?:alignas\(\d+\) )?{name} {{(.*?)(?:^\s*DEVICE |}};)")
        fields: list[tuple[Any, ...]] = []
        for statement in body.split(";")[:-1]:
            if not (members := _MEMBERS.fullmatch(statement)):
                raise ValueError(f"Python cannot read this member of {name}: {statement.strip()}")
            kind = (
                np.uintp
                if members["pointer"]
                else _NUMBERS.get(members["type"]) or self.struct(members["type"])
            )
            for field, length in _NAME.findall(members["names"]):
                shape = (int(length) if length.isdecimal() else self.constant(length),) if length else ()
                fields.append((field, kind, shape))
        return np.dtype(fields, align=True)

    def _only(self, pattern: str) -> str:
        (found,) = re.findall(pattern, self._text, re.MULTILINE | re.DOTALL)
        return str(found)
