// The replayed market, which all episodes share and none changes. A side is +1 to buy and -1 to sell.
#pragma once
#include "portable.h"

constexpr int DEPTH = 10;
constexpr int UNKNOWN_SIZE = 0x7fffffff;  // at a price below the visible levels
constexpr int ORDER_DEPTHS = 2;           // at which fills can be drawn
constexpr int NEVER = 127;                // a fill age
constexpr int MOST_IN_FLIGHT = 0xffff;    // rows

struct alignas(8) Level { int price, size; };

// A finished book has no lots. A trade's are positive where the buyer was the aggressor.
struct Event { int book, trade_half_ticks, trade_lots; };

// Lots that left a queue, by a cancel or an execution. They are positive for bids.
// Their order had joined the queue at that time, and so many events before the event that follows the removal.
struct Removal {
  long long joined_ns;
  int price, lots, age;
};

// What order-by-order data adds to an event.
struct QueueNews {
  int removals_end;  // of those that come before the event
  int executions;    // of a trade: how many of the next removals are its own
  int unseen_lots;   // of a trade: what went to orders that no book showed, which are older than any of ours
};

// All that a step reads of its decision row, in one sector of a GPU's memory.
struct alignas(16) Row {
  int event, book, bid, ask;
  int arrival, arrival_book;      // the last event before an order from this row reaches the exchange
  unsigned short rows_in_flight;  // later decisions that are made before it does
  unsigned short tick_table;      // the first of its day's bands; 0 where every price is allowed
  float confidence;               // of the alpha
};

// Up to that price, the exchange allows only multiples of the tick. A table's last band has no end.
struct TickBand { int below, tick; };

struct MarketData {
  const Level* levels;  // [books, side, depth]
  const Event* events;
  const Row* rows;
  const float* features;         // [rows, features], standardised
  const signed char* fill_ages;  // [rows, side, depth]: an order this old fills in the step from the row
  const long long* event_ns;
  const long long* row_ns;
  const long long* due_ns;      // when an order from each row reaches the exchange
  const long long* row_volume;  // the lots that others have traded so far
  const Removal* removals;
  const QueueNews* queue_news;  // [events], or none
  const TickBand* tick_bands;
};

DEVICE int book_side(int side) { return side > 0 ? 0 : 1; }

// The size of an empty level is zero.
DEVICE Level quote(const MarketData& market, int book, int side, int depth) {
  return (market.levels + 2LL * DEPTH * book)[book_side(side) * DEPTH + depth];
}

DEVICE int touch(const Row& row, int side) { return side > 0 ? row.bid : row.ask; }

DEVICE int tick_at(const MarketData& market, const Row& row, int price) {
  if (!row.tick_table) return 1;
  const TickBand* band = market.tick_bands + row.tick_table;
  NO_UNROLL
  while (price >= band->below) ++band;
  return band->tick;
}

struct Top {
  Level bid, ask;

  DEVICE bool is_tradable() const { return (bid.size > 0) & (ask.size > 0) & (bid.price < ask.price); }
  DEVICE Level of(int side) const { return side > 0 ? bid : ask; }
  // Whether the far quote is at or beyond an order's price.
  DEVICE bool reaches(int side, int price) const { return side * of(-side).price <= side * price; }
};

DEVICE Top top_of(const MarketData& market, int book) { return {quote(market, book, 1, 0), quote(market, book, -1, 0)}; }

// `level` is the side's first. The data shows `depths` of them, so only a side with fewer is known to end.
DEVICE int size_at(const MarketData& market, int book, Level level, int side, int price, int depths) {
  NO_UNROLL
  for (int depth = 1; level.size != 0 && side * level.price > side * price; ++depth) {
    if (depth == DEPTH) return UNKNOWN_SIZE;
    level = quote(market, book, side, depth);
    if (level.size == 0 && depth >= depths) return UNKNOWN_SIZE;
  }
  return level.price == price ? level.size : 0;
}

// Of this depth of the row's book. Where that level is empty, it counts ticks from the touch.
DEVICE int level_price(const MarketData& market, const Row& row, int side, int depth) {
  if (depth <= 0) return touch(row, side);
  const Level level = quote(market, row.book, side, depth);
  return level.size > 0 ? level.price : touch(row, side) - side * depth;
}

// The first depth that an order at this price is not behind, or ORDER_DEPTHS.
DEVICE int depth_of(const MarketData& market, const Row& row, int side, int price) {
  int depth = 0;
  NO_UNROLL
  while (depth < ORDER_DEPTHS && side * price < side * level_price(market, row, side, depth)) ++depth;
  return depth;
}

DEVICE int last_tradable(const MarketData& market, int book) {
  while (!top_of(market, book).is_tradable()) --book;
  return book;
}
