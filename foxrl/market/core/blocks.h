// Packs ten-level records into a block, sums a block up, and unpacks it. blocks.py and events.py call these.
#pragma once
#include "records.h"

constexpr long long MAX_STEP_BACK_NS = 1000000000;  // a capture clock can take small ones, over which time holds still
constexpr long long LONG_SILENCE_NS = 600000000000;

inline bool jumps(Index clock_ns, Index time_ns, int flags) {
  // The event time of a snapshot is that of some earlier change.
  const bool steps_back = time_ns < clock_ns - MAX_STEP_BACK_NS && !(flags & F_SNAPSHOT);
  return steps_back || time_ns > clock_ns + LONG_SILENCE_NS;
}

struct BlockSizes { long long heads, changes, removals; };

// A block ends at a jump in time or at the end of the hour. It can be read without those before it.
struct BlockWriter {
  Head* heads;
  Change* changes;
  BlockSizes& sizes;
  Index clock_ns, next_hour_ns = 0;
  Quote shown[TRADE_LEVEL] = {};
  bool has_shown = false;

  // The next record's head, or null if it belongs to the next block.
  Head* begin(Index time_ns, int flags) {
    if (sizes.heads && (time_ns >= next_hour_ns || jumps(clock_ns, time_ns, flags))) return nullptr;
    clock_ns = max(clock_ns, time_ns);
    if (!sizes.heads) next_hour_ns = (floor_div(clock_ns, HOUR_NS) + 1) * HOUR_NS;
    heads[sizes.heads] = {clock_ns, 0, QUOTE, 0};
    return heads + sizes.heads++;
  }

  void add(Quote quote, int level) {
    changes[sizes.changes++] = {quote.price, unsigned(quote.lots), (unsigned char)level};
    ++heads[sizes.heads - 1].changes;
  }

  // Only what differs from the last book is kept.
  void show(Quote quote, int level) {
    if (!has_shown || quote.price != shown[level].price || quote.lots != shown[level].lots) add(shown[level] = quote, level);
    has_shown |= level == TRADE_LEVEL - 1;
  }
};

inline void pack_record(const Mbp10& record, bool shows_book_before_fill, Head& head, BlockWriter& block) {
  head.bits = record.flags & ~(F_CLEARED | F_REMOVES);
  if (record.action == 'T') {
    const int side = record.size && record.price != UNDEFINED_PRICE ? side_of(record.side) : 0;
    head.kind = side ? side : UNSIDED;
    block.add({record.price, record.size}, TRADE_LEVEL);
    if (shows_book_before_fill && side) head.bits &= ~F_LAST;
  }
  if (!(head.bits & F_LAST)) return;  // the books between are unsettled
  for (int depth = 0; depth < DEPTH; ++depth)
    for (int side = BID; side <= ASK; ++side) {
      const Quote level{record.levels[depth].price[side], record.levels[depth].size[side]};
      const bool is_empty = level.price == UNDEFINED_PRICE || !level.lots || record.flags & F_MAYBE_BAD_BOOK;
      block.show(is_empty ? Quote{} : level, side * DEPTH + depth);
    }
}

// `BlockStats` of blocks.py.
struct BlockStats {
  Index first_ns, last_ns, events, trades, volume, unsided_trades, unsided_volume, removals, tick_nano, price;
};

inline Index gcd(Index x, Index y) { return y ? gcd(y, y == -1 ? 0 : x % y) : x < 0 ? -x : x; }

inline BlockStats stats_of(const Head* heads, const Change* changes, Index first, Index stop) {
  BlockStats stats{};
  stats.first_ns = heads[first].ns, stats.last_ns = heads[stop - 1].ns;
  const Change* change = changes;
  for (const Head* head = heads; head < heads + stop; change += head++->changes) {
    if (head < heads + first) continue;
    stats.events += bool(head->bits & F_LAST) + is_sided(*head);
    stats.removals += bool(head->bits & F_REMOVES);
    if (head->kind != QUOTE) ++stats.trades, stats.volume += change->lots;
    if (head->kind == UNSIDED) ++stats.unsided_trades, stats.unsided_volume += change->lots;
  }
  // Levels that stood before `first` still show, so their prices count.
  for (const Change* each = changes; each < change; ++each)
    if (each->level != TRADE_LEVEL && each->lots && each->price != stats.price) {
      stats.price = each->price;
      if (!stats.tick_nano || stats.price % stats.tick_nano) stats.tick_nano = gcd(stats.tick_nano, stats.price);
    }
  return stats;
}

// The rows of `Events` in events.py.
struct Event { int book, trade_half_ticks, trade_lots; };
struct Book { struct { int price, lots; } levels[TRADE_LEVEL]; };

// Skips `skip` events of the records from `first` to `stop`, and writes the next `count`. It returns the new count of books.
inline int unpack(const Head* heads, const Change* change, Index first, Index stop, Index skip, Index count, Index tick_nano,
                  Event* events, Index* event_ns, Book* books, int book_count) {
  Book book{};
  Quote trade{};
  for (Index at = 0, event = -skip; at < stop && event < count; ++at) {
    const Head& head = heads[at];
    for (const Change* end = change + head.changes; change < end; ++change) {
      const Quote quote = in_ticks(*change, tick_nano);
      if (change->level < TRADE_LEVEL) book.levels[change->level] = {int(quote.price), int(quote.lots)};
      else trade = {2 * quote.price + (quote.price * tick_nano != change->price), quote.lots};
    }
    if (at < first) continue;
    if (is_sided(head) && event++ >= 0)
      events[event - 1] = {book_count - 1, int(trade.price), int(head.kind * trade.lots)}, event_ns[event - 1] = head.ns;
    if (head.bits & F_LAST && event < count && event++ >= 0) {
      events[event - 1] = {book_count, 0, 0}, event_ns[event - 1] = head.ns;
      books[book_count++] = book;
    }
  }
  return book_count;
}
