"""The built-in encoders' settings, apart from torch, so that a bad one is refused at once."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from foxrl.errors import FoxrlError

_Size = Annotated[int, Field(ge=1, le=1024)]


@dataclass(eq=False, repr=False)
class IdentitySettings:
    inputs: int


@dataclass(eq=False, repr=False)
class MlpSettings:
    inputs: int
    width: Annotated[int, Field(ge=1, le=4096)]
    layers: Annotated[int, Field(ge=1, le=16)]
    stack: Annotated[int, Field(ge=1, le=256)]


@dataclass(eq=False, repr=False)
class Mamba2Settings:
    inputs: int
    width: _Size
    heads: _Size
    state: _Size
    window: Annotated[int, Field(ge=1, le=256)]

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise FoxrlError(f"encoder.width={self.width} must be a multiple of encoder.heads={self.heads}.")
