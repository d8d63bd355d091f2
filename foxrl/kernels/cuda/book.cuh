// Reading a replayed book. Reference: sim/book.py, function for function.
#pragma once
#include "tile.cuh"

constexpr int DEPTH = 10;
constexpr int UNKNOWN_SIZE = 0x7fffffff;
constexpr int ORDER_DEPTHS = 2;
constexpr int NEVER = 127;

struct alignas(8) Level { int price, size; };
struct Event { int book, trade_half_ticks, trade_lots; };

struct Tape {
  const Level* levels;
  const Event* events;
  const int* row_event;
  const int* row_arrival;
  const float* features;
  const float* confidence;
  const signed char* fill_ages;
};

DEVICE int row_book(const Tape& tape, int row) { return tape.events[tape.row_event[row]].book; }
DEVICE int book_side(int side) { return side > 0 ? 0 : 1; }

DEVICE Level quote(const Tape& tape, int book, int side, int depth) {
  return tape.levels[(2LL * book + book_side(side)) * DEPTH + depth];
}

DEVICE int touch(const Tape& tape, int book, int side) { return quote(tape, book, side, 0).price; }

DEVICE bool is_tradable(const Tape& tape, int book) {
  const Level bid = quote(tape, book, 1, 0), ask = quote(tape, book, -1, 0);
  return bid.size > 0 && ask.size > 0 && bid.price < ask.price;
}

DEVICE int size_at(const Tape& tape, int book, int side, int price) {
#pragma unroll 1
  for (int depth = 0; depth < DEPTH; ++depth) {
    const Level level = quote(tape, book, side, depth);
    if (level.size == 0 || side * level.price < side * price) return 0;
    if (level.price == price) return level.size;
  }
  return UNKNOWN_SIZE;
}

DEVICE int limit_price(const Tape& tape, int book, int side, int depth) {
  const Level level = quote(tape, book, side, depth);
  return level.size > 0 ? level.price : touch(tape, book, side) - side * depth;
}

DEVICE int last_tradable(const Tape& tape, int book) {
  while (!is_tradable(tape, book)) --book;
  return book;
}

DEVICE int mid_half_ticks(const Tape& tape, int book) { return touch(tape, book, 1) + touch(tape, book, -1); }
