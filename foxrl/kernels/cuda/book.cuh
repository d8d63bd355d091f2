// Reading a replayed book. Reference: sim/book.py.
#pragma once
#include "tile.cuh"

constexpr int DEPTH = 10;
constexpr int UNKNOWN_SIZE = 0x7fffffff;
constexpr int ORDER_DEPTHS = 2;
constexpr int NEVER = 127;

struct alignas(8) Level { int price, size; };
struct Event { int book, trade_half_ticks, trade_lots; };

// All that a step reads of its row, in one sector. It is filled in learn/engines/device_tape.py.
struct alignas(16) Row {
  int event, book, bid, ask;
  int arrival, arrival_book, unused;
  float confidence;

  DEVICE int touch(int side) const { return side > 0 ? bid : ask; }
};

struct Tape {
  const Level* levels;
  const Event* events;
  const Row* rows;
  const float* features;
  const signed char* fill_ages;
};

DEVICE int book_side(int side) { return side > 0 ? 0 : 1; }

DEVICE Level quote(const Tape& tape, int book, int side, int depth) {
  return tape.levels[(2LL * book + book_side(side)) * DEPTH + depth];
}

DEVICE int touch(const Tape& tape, int book, int side) { return quote(tape, book, side, 0).price; }

struct Top {
  Level bid, ask;

  DEVICE bool is_tradable() const { return (bid.size > 0) & (ask.size > 0) & (bid.price < ask.price); }
  DEVICE Level of(int side) const { return side > 0 ? bid : ask; }
};

DEVICE Top top_of(const Tape& tape, int book) { return {quote(tape, book, 1, 0), quote(tape, book, -1, 0)}; }

// `level` is the side's first.
DEVICE int size_at(const Tape& tape, int book, Level level, int side, int price) {
#pragma unroll 1
  for (int depth = 1; level.size != 0 && side * level.price > side * price; ++depth) {
    if (depth == DEPTH) return UNKNOWN_SIZE;
    level = quote(tape, book, side, depth);
  }
  return level.price == price ? level.size : 0;
}

DEVICE int limit_price(const Tape& tape, int book, int side, int depth) {
  const Level level = quote(tape, book, side, depth);
  return level.size > 0 ? level.price : touch(tape, book, side) - side * depth;
}

DEVICE int last_tradable(const Tape& tape, int book) {
  while (!top_of(tape, book).is_tradable()) --book;
  return book;
}
