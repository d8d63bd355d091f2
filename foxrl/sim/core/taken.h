// Size that we took from the replayed book, which goes on showing it.
#pragma once
#include "book.h"

// Both are small, so that a GPU has room for them in shared memory.
constexpr int MOST_SWEEPS = 8;  // that are remembered, on each side
constexpr int SWEEP_BYTES = 16;
constexpr int LOOKS_BACK = 8;

// A walk through one side of a book. It left nothing that the book showed before its last level, so this says it all.
struct Sweep {
  int last_price;
  int last_lots;  // gone from the last level, with those of earlier sweeps
  int book;
  unsigned row : 31;     // whose time it counts as having
  unsigned is_deep : 1;  // it met more than one level
};

static_assert(sizeof(Sweep) == SWEEP_BYTES);

// The sweeps of one side form a stack, since a new one replaces all that reached no further. The stack is a ring:
// a place that was written over holds a better price than those above it, so it is passed over with them.
struct Taken {
  const MarketData& market;
  Sweep* ring;
  int height;
  int side;  // ours
  int depths;

  // Of a level's size. Ask for a book's levels from the best on. Sweeps up to `refilled_ns()` are forgotten.
  // Looking back is slow, so it is done only where the level seems to have less than is wanted.
  template <class Time>
  DEVICE int gone_from(int book, Level level, int wanted, Time refilled_ns) {
    forget_before(level.price);
    if (height == 0) return 0;
    const Sweep sweep = top();
    int gone = sweep.last_price == level.price ? sweep.last_lots : 0;
    if (sweep.is_deep && sweep.last_price != level.price) gone = shown(sweep.book, level.price);
    gone = min(gone, level.size);
    if (gone == 0 || level.size - gone >= wanted || book == sweep.book) return gone;
    const int least = least_since(sweep, book, level.price);
    return market.row_ns[sweep.row] <= refilled_ns() ? 0 : min(gone, least);
  }

  DEVICE void forget_before(int price) {
    NO_UNROLL
    while (height > 0 && side * top().last_price < side * price) --height;
  }

  DEVICE void add(const Sweep& sweep) {
    if (height == 0 || top().last_price != sweep.last_price) ++height;
    top() = sweep;
  }

  // The least that a price has shown, in some books spread evenly since the sweep. Whatever it has gained is new.
  // After a small order only the touch is read, so that a GPU waits for several books at once.
  DEVICE int least_since(const Sweep& sweep, int book, int price) const {
    const int stride = (book - sweep.book + LOOKS_BACK - 2) / LOOKS_BACK;
    const auto earlier = [&](int look) { return max(book - look * stride, sweep.book); };
    int least = UNKNOWN_SIZE;
    BY_FOURS
    for (int look = 1; look <= LOOKS_BACK; ++look) {
      const Level touch = far_touch(earlier(look));
      if (touch.size > 0 && side * touch.price >= side * price) least = min(least, touch.price == price ? touch.size : 0);
    }
    NO_UNROLL
    for (int look = 1; sweep.is_deep && least > 0 && look <= LOOKS_BACK; ++look)
      if (far_touch(earlier(look)).size > 0) least = min(least, shown(earlier(look), price));
    return least;
  }

  DEVICE int shown(int book, int price) const { return size_at(market, book, far_touch(book), -side, price, depths); }
  DEVICE Sweep& top() const { return ring[unsigned(height) % MOST_SWEEPS]; }
  DEVICE Level far_touch(int book) const { return quote(market, book, -side, 0); }
};
