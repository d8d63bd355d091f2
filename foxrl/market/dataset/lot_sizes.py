"""One lot size for each instrument. A file is cached in its own, so another file's sizes never change it."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from foxrl.market.blocks import Block, BlockSlice
from foxrl.market.dataset.shards import Shard
from foxrl.market.events import MAX_LOTS
from foxrl.market.formats.streams import BadFile
from foxrl.market.table.lots import common_step, too_many_lots


def lot_sizes(shards: Sequence[Shard]) -> dict[int, Fraction]:
    """By instrument id. Only tables have any."""
    steps: dict[int, Fraction] = {}
    for shard in shards:
        for instrument_id, step, _ in shard.facts.lot_sizes:
            steps[instrument_id] = common_step(steps.get(instrument_id, Fraction(0)), Fraction(step))
    return {instrument_id: step or Fraction(1) for instrument_id, step in steps.items()}


def factors(shard: Shard, steps: dict[int, Fraction]) -> dict[int, int]:
    """From the shard's lots to the common ones."""
    found = {}
    for instrument_id, step, most_lots in shard.facts.lot_sizes:
        found[instrument_id] = int(Fraction(step) / steps[instrument_id]) or 1
        if most_lots * found[instrument_id] >= MAX_LOTS:
            raise BadFile(shard.source.path, too_many_lots(steps[instrument_id]))
    return found


def scaled(block_slice: BlockSlice, factor: int) -> BlockSlice:
    if factor == 1:
        return block_slice
    stats = block_slice.stats
    return replace(
        block_slice,
        read=partial(_scaled_block, block_slice, factor),
        checksum=block_slice.checksum ^ factor,
        stats=stats._replace(volume=stats.volume * factor, unsided_volume=stats.unsided_volume * factor),
    )


def _scaled_block(block_slice: BlockSlice, factor: int) -> Block:
    block = block_slice.read()
    changes = block.changes.copy()
    changes["lots"] *= factor
    return block._replace(changes=changes)
