"""What a plugin supplies in each slot, and the values that plugins exchange.

Any plugin class may also declare three sets of words, which are compared before data loads:
`provides`, `needs` (refused unless another plugin provides them) and `acts_on` (the plugin has no
effect without them). `refuses` maps words that must not all be provided to the reason.
`per_member` names the settings that may differ between the members of a population.
A plugin with a `device_code()` method can run inside the fused kernel.

foxrl/contracts/ has the definitions.
"""

from foxrl.contracts.commands import Command
from foxrl.contracts.data import Actions, Feed, Loader
from foxrl.contracts.device import DeviceCode
from foxrl.contracts.features import Feature, Rows
from foxrl.contracts.model import (
    Controller,
    DistributionalHead,
    Encoder,
    FlowSelector,
    Head,
    Lesson,
    Selector,
)
from foxrl.market.dataset.file_loader import FileLoader

__all__ = [
    "Actions",
    "Command",
    "Controller",
    "DeviceCode",
    "DistributionalHead",
    "Encoder",
    "Feature",
    "Feed",
    "FileLoader",
    "FlowSelector",
    "Head",
    "Lesson",
    "Loader",
    "Rows",
    "Selector",
]
