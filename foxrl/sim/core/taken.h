// Size that we took from the replayed book, which goes on showing it.
#pragma once
#include "book.h"

constexpr int MOST_SWEEPS = 16;  // that are remembered, on each side

// A walk through one side of a book. It left nothing that the book showed before its last level, so this says it all.
struct Sweep {
  int first_price, last_price;
  int last_lots;  // gone from the last level, with those of earlier sweeps
  int book;
  int row;  // whose time it counts as having
};

// The sweeps of one side form a stack, since a new one replaces all that reached no further. The stack is a ring:
// a place that was written over holds a better price than those above it, so it is passed over with them.
struct Taken {
  const MarketData& market;
  Sweep* ring;
  int height;
  int side;  // ours

  // Of a level's size. Ask for a book's levels from the best on. Sweeps from before `refilled_ns` are forgotten.
  // Looking back is slow, so it is done only where the level seems to have less than is wanted.
  template <class Time>
  DEVICE int gone_from(int book, Level level, int wanted, Time refilled_ns) {
    NO_UNROLL
    while (height > 0 && side * top().last_price < side * level.price) --height;
    if (height == 0 || side * level.price < side * top().first_price) return 0;
    const Sweep& sweep = top();
    int gone = min(level.size, sweep.last_price == level.price ? sweep.last_lots : shown(sweep.book, level.price));
    if (level.size - gone >= wanted || book == sweep.book) return gone;
    if (market.row_ns[sweep.row] <= refilled_ns()) return 0;
    // Once a level has shrunk, whatever it gains is new.
    NO_UNROLL
    for (int between = book - 1; between > sweep.book && gone > 0; --between)
      if (top_of(market, between).is_tradable()) gone = min(gone, shown(between, level.price));
    return gone;
  }

  DEVICE void add(const Sweep& sweep) {
    if (height == 0 || top().last_price != sweep.last_price) ++height;
    top() = sweep;
  }

  DEVICE Sweep& top() const { return ring[unsigned(height) % MOST_SWEEPS]; }
  DEVICE int shown(int book, int price) const { return size_at(market, book, quote(market, book, -side, 0), -side, price); }
};
