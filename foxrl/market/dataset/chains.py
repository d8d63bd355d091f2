"""Finds the files of orders that go on from one another, as those that were cut by size or by hour do."""

from collections.abc import Sequence

from foxrl.market.blocks import LONG_SILENCE_NS
from foxrl.market.calendars import Calendar
from foxrl.market.dataset.shards import Shard
from foxrl.market.venues import venue_of


def chains_in(shards: Sequence[Shard]) -> list[list[Shard]]:
    """Each has several files, in order of time."""
    chains: list[list[Shard]] = []
    latest: dict[tuple[int, int], list[Shard]] = {}  # for each book
    for shard in sorted((shard for shard in shards if shard.facts.orders), key=lambda shard: shard.times_ns):
        books = [counts[:2] for counts in shard.facts.orders]
        earlier = (latest[book] for book in books if book in latest and not shard.facts.opens_book)
        chain = next((chain for chain in earlier if _follows(chain[-1], shard)), [])
        if not chain:
            chains.append(chain)
        chain.append(shard)
        latest |= dict.fromkeys(books, chain)
    return [chain for chain in chains if len(chain) > 1]


def _follows(earlier: Shard, later: Shard) -> bool:
    """A file that repeats the other's records cannot be replayed after it."""
    (_, ends_ns), (begins_ns, _) = earlier.times_ns, later.times_ns
    calendar = Calendar.of(later.facts.day_start or venue_of(later.facts.orders[0].publisher_id).day_start)
    is_near = begins_ns - ends_ns <= LONG_SILENCE_NS or calendar.day_of(begins_ns) == calendar.day_of(ends_ns)
    return is_near and begins_ns >= ends_ns
