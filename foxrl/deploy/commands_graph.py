"""From a network's choice to what may be sent, in tensors that ONNX can hold.

References: `preview` in sim/core/live.h, and the adapters in adapter.h and quote_adapter.h. Every export is
checked against those. All numbers are float64 until the end, and a parent's sale is seen as a purchase.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn, where

from foxrl.sim.commands import KINDS, Unpacked, unpacked
from foxrl.sim.config import SimConfig
from foxrl.sim.core.library import call

COLUMNS = ("kind", "side", "lots", "depth", "spread_percent", "ticks", "short_of_mid")
_KEEP, _CANCEL, _MARKET, _LIMIT = (float(KINDS[kind]) for kind in ("keep", "cancel", "market", "limit"))
_EDGE, _SLOWING, _TOUCH, _CROSS, _SLACK = 0.8, 4.0, 0.5, 0.8, 1e-4
_CELLS, _BEHIND, _AT_TOUCH, _INSIDE, _CLOSE, _SPREADS_BEHIND, _MOST_TICKS = 5, 1, 2, 3, 4, 2, 0x7FFF


class _Standing(NamedTuple):
    position: Tensor  # a parent's is minus what is left
    in_flight: Tensor
    own_lots: Tensor  # of an order that has no size of its own
    steps_left: Tensor
    allowed: Tensor  # by a cap on participation


class CommandsGraph(nn.Module):
    """`optional` are inputs that may be left out, with the values that they then have."""

    table: Tensor
    ladder: Tensor
    floors: Tensor

    def __init__(self, sim_config: SimConfig, lots: int, threshold: float) -> None:
        super().__init__()
        self._sim_config, self._mandate, self._lots = sim_config, sim_config.mandate, lots
        self._threshold = threshold * sim_config.market.has_alpha
        self._rungs = sim_config.rungs
        prices, floors = np.zeros(max(self._rungs, 1), np.int64), np.full(max(self._rungs, 1), -1.0)
        call("ladder", self._rungs, prices, floors)
        for name, commands in {"table": sim_config.commands, "ladder": prices}.items():
            self.register_buffer(name, torch.tensor(np.stack(unpacked(commands), -1), dtype=torch.float64))
        self.register_buffer("floors", torch.tensor(floors[1:] if self._rungs else [np.inf]).double())
        is_quoting = sim_config.continuous and sim_config.shape.legs > 1
        self.carries = sim_config.continuous and self._mandate.reduces_only
        self.optional = {"parent": torch.zeros(2, dtype=torch.float64)} if self._mandate.opening_lots else {}
        if is_quoting and "spread_ticks" not in sim_config.inputs:
            self.optional["spread_ticks"] = torch.ones(1, dtype=torch.float64)

    def forward(self, action: Tensor, given: Mapping[str, Tensor]) -> dict[str, Tensor]:
        state = {name: given["state"][at : at + 1] for at, name in enumerate(self._sim_config.inputs)}
        now, results = self._standing(state, given), {}
        if not self._sim_config.continuous:
            wanted = Unpacked._make(self.table[action][0].unbind(1))
        elif self._sim_config.shape.legs > 1:
            wanted = _quotes(action.double(), now, (state | dict(given))["spread_ticks"].ceil())
        else:
            wanted, results["next_carried"] = self._adapted(
                action[:1].double(), action[1:].double(), now, state
            )
        kind, side, lots = self._allowed(wanted, now, state["alpha_confidence"])
        side = side * given["side"].double() if "side" in given else side
        prices = (term * (kind == _LIMIT) for term in wanted[4:])
        return results | {"commands": torch.stack([kind, side, lots, *prices], 1).long()}

    def _standing(self, state: Mapping[str, Tensor], given: Mapping[str, Tensor]) -> _Standing:
        mandate, one = self._mandate, torch.ones_like(state["position"])
        size, steps, own_lots = one * mandate.max_position, one * self._sim_config.horizon, one * self._lots
        if mandate.opening_lots:
            size = where(
                given["parent"][:1] > 0, given["parent"][:1], (size * state.get("parent_lots", 1)).round()
            )
            steps = where(
                given["parent"][1:] > 0, given["parent"][1:], (steps * state.get("parent_steps", 1)).round()
            )
            own_lots = ((own_lots * size + 0.5) / mandate.opening_lots).floor().clamp(min=1)
        position, in_flight = ((state[name] * size).round() for name in ("position", "lots_in_flight"))
        allowed = one * 2**31
        if mandate.max_participation < 1:
            allowed = ((state["lots_allowed"] * size).round() - in_flight).clamp(min=0)
        steps_left = (steps - (state["step_normalized"] * steps).round()).clamp(min=1)
        return _Standing(
            -position if mandate.reduces_only else position, in_flight, own_lots, steps_left, allowed
        )

    def _terms(self, wanted: Any, now: _Standing, position: Tensor) -> tuple[Tensor, Tensor]:
        """Reference: `terms_of` in commands.h."""
        own_lots = ((wanted.halves * now.own_lots + 1) / 2).floor()
        lots = where(wanted.lots > 0, wanted.lots, where(wanted.side != 0, own_lots, position.abs()))
        reduces = (wanted.side == 0) | bool(self._mandate.reduces_only)
        side, raised = where(reduces, -position.sign(), wanted.side), lots.clamp(min=self._mandate.min_order)
        lots = where(reduces | (lots <= -side * position), raised.minimum(position.abs()), raised)
        return side * (wanted.kind > _CANCEL), lots * (wanted.kind > _CANCEL)

    def _cut_by(self, lots: Tensor, most: Tensor) -> Tensor:
        """Reference: `cut_by` in commands.h."""
        return where(lots <= most, lots, most * (most >= self._mandate.min_order))

    def _allowed(self, wanted: Any, now: _Standing, confidence: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The kind, side and lots in each leg, after the gate and the limits."""
        side, lots = self._terms(wanted, now, now.position)
        adds_risk = (lots > 0) & ((now.position + side * lots).abs() >= now.position.abs())
        is_gated = (confidence.float() < self._threshold) & (adds_risk.double().sum(0, keepdim=True) > 0)
        position, limit = (
            now.position + now.in_flight,
            self._mandate.max_position * (not self._mandate.reduces_only),
        )
        side, lots = self._terms(wanted, now, position)
        lots, room = self._cut_by(lots, now.allowed), limit - side * position
        is_dropped = is_gated | (wanted.kind == _KEEP) | ((lots > 0) & (lots > room))
        lots = lots * ~is_dropped
        placed: list[Tensor] = []
        for leg in range(len(lots)):  # the earlier legs' orders of its side leave it less room
            own = slice(leg, leg + 1)
            left = room[own].minimum(now.allowed) - sum(
                some * (side[at : at + 1] == side[own]) for at, some in enumerate(placed)
            )
            placed.append(
                self._cut_by(lots[own], left)
                if self._mandate.reduces_only
                else lots[own] * (lots[own] <= left)
            )
        lots = torch.cat(placed)
        return where(lots > 0, wanted.kind, _CANCEL * (~is_dropped).double()), side * (lots > 0), lots

    def _adapted(
        self, size: Tensor, urgency: Tensor, now: _Standing, state: Mapping[str, Tensor]
    ) -> tuple[Any, Tensor]:
        """Reference: `Adapter::command_for`. It also gives the part of a lot that is carried forward."""
        position, carried, zero = (
            now.position + now.in_flight,
            state["lot_carried"].float().double() * self._mandate.min_order,
            size * 0,
        )
        # The exporter would round a plain number to float32, which shows in the carry of a large parent.
        edge, crossing = size.new_tensor([_EDGE]), size.new_tensor([_CROSS - _TOUCH])
        market_share = ((urgency - _TOUCH) / crossing).clamp(0, 1) if self._rungs else zero + 1
        fewest = self._mandate.min_order
        if self._mandate.reduces_only:
            left = position.abs()
            pace = where(size <= 0, (zero + _SLOWING) ** size, now.steps_left ** (size / edge))
            wanted = (left + carried) * (pace / now.steps_left).clamp(max=1)
            after = left + carried - market_share * wanted
            due, acts = left - (after + _SLACK).floor().minimum(left), (left > 0) & (size >= -_EDGE)
            side, at_market, idle = zero + 1, due.clamp(min=fewest).minimum(left) * (due > 0), zero + _KEEP
            carried = where(acts, (after - (left - at_market)).clamp(min=0), carried)
            resting = ((1 - market_share) * wanted - _SLACK).ceil().minimum(left)
        else:
            target = (size * self._mandate.max_position + 0.5).floor()
            side, resting = (target - position).sign(), (target - position).abs()
            acts = (resting > 0) & (((2 * resting >= self._lots) & (resting >= fewest)) | (target == 0))
            at_market = (market_share * resting + 0.5).floor()
            idle = _CANCEL * ((market_share == 1) & (state.get("order_side", zero) != 0)).double()
        kind = where(at_market > 0, zero + _MARKET, _LIMIT * (resting > 0).double())
        price = Unpacked._make(self.ladder[(urgency >= self.floors).long().sum(0, keepdim=True)].unbind(1))
        lots = where(at_market > 0, at_market, resting)
        return price._replace(kind=where(acts, kind, idle), side=side, lots=lots), (carried / fewest).float()


def _quotes(point: Tensor, now: _Standing, spread_ticks: Tensor) -> Any:
    """Reference: `QuoteAdapter::commands_for`."""
    place, sides, zero = (point + 1) * (_CELLS / 2), point.new_tensor([1, -1]), point * 0
    most_inside = ((spread_ticks - 1) / 2).floor().clamp(max=_MOST_TICKS)
    behind = (
        ((_AT_TOUCH - place).clamp(min=0) * (_SPREADS_BEHIND * spread_ticks)).ceil().clamp(max=_MOST_TICKS)
    )
    inside = ((place - _INSIDE).clamp(min=0) * most_inside).ceil().minimum(most_inside)
    closes = ((place >= _CLOSE) & (sides * (now.position + now.in_flight) < 0)).double().sum(
        0, keepdim=True
    ) > 0
    kind = where(
        closes, point.new_tensor([_MARKET, _CANCEL]), where(place >= _BEHIND, zero + _LIMIT, zero + _CANCEL)
    )
    return Unpacked(kind, sides * ~closes, zero, zero + 2, zero, zero, inside - behind, zero + 1)
