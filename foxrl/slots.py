"""What a plugin supplies in each slot, and the values that plugins exchange.

Any plugin class may also declare three sets of words, which are compared before data loads:
`provides`, `needs` (refused unless another plugin provides them) and `acts_on` (the plugin has no
effect without them). `refuses` maps words that must not all be provided to the reason.
`per_member` names the settings that may differ between the members of a population.
A plugin with a `device_code()` method can run inside the fused kernel.

foxrl/contracts/ has the definitions.
"""

from foxrl.contracts.agent import Agent, Episodes
from foxrl.contracts.baseline import Baseline, Orders, Parent, Situation
from foxrl.contracts.commands import Command, OrderCode
from foxrl.contracts.data import Actions, Feed, Loader, Reader
from foxrl.contracts.device import DeviceCode
from foxrl.contracts.features import Feature, Rows
from foxrl.contracts.market import Fill, Impact, MarketRows, Task
from foxrl.contracts.model import (
    Controller,
    DistributionalHead,
    Encoder,
    FlowSelector,
    Head,
    Lesson,
    Selector,
)
from foxrl.contracts.quoter import Calibration, Maker, Quote, Quoter, Standing
from foxrl.contracts.reward import Reward
from foxrl.contracts.seen import Background, Prices
from foxrl.contracts.trader import Trader, TradingTerms
from foxrl.envs.own_tasks import EnvironmentTask, MarketTask
from foxrl.market.dataset.file_loader import FileLoader
from foxrl.market.records import MBO, MBP10, blank_orders, blank_records

__all__ = [
    "MBO",
    "MBP10",
    "Actions",
    "Agent",
    "Background",
    "Baseline",
    "Calibration",
    "Command",
    "Controller",
    "DeviceCode",
    "DistributionalHead",
    "Encoder",
    "EnvironmentTask",
    "Episodes",
    "Feature",
    "Feed",
    "FileLoader",
    "Fill",
    "FlowSelector",
    "Head",
    "Impact",
    "Lesson",
    "Loader",
    "Maker",
    "MarketRows",
    "MarketTask",
    "OrderCode",
    "Orders",
    "Parent",
    "Prices",
    "Quote",
    "Quoter",
    "Reader",
    "Reward",
    "Rows",
    "Selector",
    "Situation",
    "Standing",
    "Task",
    "Trader",
    "TradingTerms",
    "blank_orders",
    "blank_records",
]
