from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from foxrl.sim.reward import ChargedMoney

_Charge = Annotated[float, Field(ge=0, le=1e6)]


@dataclass(frozen=True)
class Inventory(ChargedMoney):
    """The money, less a charge for holding a position and one for each message."""

    holding: _Charge
    message: _Charge
