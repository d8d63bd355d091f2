// What others do about our resting orders. It is an overlay on the replay, and can only cost us.
// Rivals step ahead of an order and flow avoids it, so for some of the time it gets no trades. The far side backs away too.
#pragma once
#include "book.h"
#include "params.h"
#include "rng.h"

constexpr int SPELL_BITS = 30;  // of a time in nanoseconds, so that a draw holds for about a second

// At or behind the touch; one tick ahead of it; up to a quarter of the spread ahead; or further.
DEVICE int place_of(int ahead, int tick, int spread) { return ahead <= 0 ? 0 : ahead <= tick ? 1 : 4LL * ahead <= spread ? 2 : 3; }

DEVICE int size_class_of(const Reaction& reaction, int lots) {
  int size = 0;
  UNROLLED
  for (int next = 1; next < ORDER_SIZES; ++next) size += lots >= reaction.from_lots[next];
  return size;
}

// The draw depends on the time and the side alone, so every strategy meets the same, and a new order does not shake it off.
// A trade that goes beyond the replayed touch would have swept any rival too.
DEVICE bool goes_elsewhere(int lost, int side, Event trade, int touch, long long trade_ns) {
  const bool is_beyond_touch = side * trade.trade_half_ticks < side * 2 * touch;
  return !is_beyond_touch && CounterRng{trade_ns >> SPELL_BITS, book_side(side), 0}.below(CERTAIN) < lost;
}
