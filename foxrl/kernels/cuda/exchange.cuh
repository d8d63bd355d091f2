// Orders and fills on a replayed book. Reference: sim/exchange.py, matched exactly, function for function.
#pragma once
#include "tile.cuh"

constexpr int DEPTH = 10;
constexpr int UNKNOWN_SIZE = 0x7fffffff;
constexpr int WAIT = 0;
constexpr int AT_MARKET = -1;

struct alignas(8) Level { int price, size; };
struct Event { int book, trade_half_ticks, trade_lots; };

struct Tape {
  const Level* levels;
  const Event* events;
  const int* row_event;
  const int* row_arrival;
  const float* features;
  const float* confidence;
};

// The tables of sim/orders.py.
DEVICE int order_side(int order) { return order == WAIT || order >= 7 ? 0 : order <= 3 ? 1 : -1; }
DEVICE int order_level(int order) { return (order - 1) % 3 - 1; }

DEVICE int sign(int value) { return (value > 0) - (value < 0); }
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

DEVICE void fill(Account& account, int side, int price, int lots) {
  account.position += side * lots;
  account.cash -= 1LL * side * lots * price;
  account.lots_traded += lots;
}

DEVICE void cancel(Account& account) {
  account.working_side = account.working_price = account.working_lots = account.ahead = 0;
}

DEVICE void fill_working(Account& account, int lots) {
  lots = min(lots, account.working_lots);
  fill(account, account.working_side, account.working_price, lots);
  account.working_lots -= lots;
  if (account.working_lots == 0) cancel(account);
}

DEVICE bool is_reached(const Tape& tape, int book, const Account& account) {
  const int side = account.working_side;
  return side * touch(tape, book, -side) <= side * account.working_price;
}

template <class Fill>
DEVICE void apply_event(const Tape& tape, Account& account, Event event) {
  const int side = account.working_side;
  if (!is_tradable(tape, event.book)) return;
  if (event.trade_lots == 0) {
    if (is_reached(tape, event.book, account)) fill_working(account, account.working_lots);
    else account.ahead = Fill::requeue(account.ahead, size_at(tape, event.book, side, account.working_price));
    return;
  }
  const int opposing_lots = -side * event.trade_lots;
  const long long through = side * (2LL * account.working_price - event.trade_half_ticks);
  if (opposing_lots > 0 && through > 0) {
    fill_working(account, account.working_lots);
  } else if (opposing_lots > 0 && through == 0) {
    const int beyond_queue = opposing_lots - account.ahead;
    account.ahead = max(0, -beyond_queue);
    if (beyond_queue > 0) fill_working(account, beyond_queue);
  }
}

template <class Fill>
DEVICE void run_until(const Tape& tape, Account& account, int last_event) {
  while (account.working_side != 0 && account.event < last_event)
    apply_event<Fill>(tape, account, tape.events[++account.event]);
  account.event = last_event;
}

DEVICE int walk_book(const Tape& tape, Account& account, int book, int side, int lots) {
  if (account.taken_book != book) {
    account.taken_book = book;
    account.taken[0] = account.taken[1] = 0;
  }
  const int far = book_side(-side);
  int already_taken = account.taken[far], price = 0;
#pragma unroll 1
  for (int depth = 0; depth < DEPTH && lots > 0; ++depth) {
    const Level level = quote(tape, book, -side, depth);
    if (level.size == 0) break;
    price = level.price;
    const int taking = min(lots, max(level.size - already_taken, 0));
    already_taken = max(already_taken - level.size, 0);
    fill(account, side, price, taking);
    account.taken[far] += taking;
    lots -= taking;
  }
  return price;
}

DEVICE int limit_price(const Tape& tape, int book, int side, int depth) {
  const Level level = quote(tape, book, side, depth);
  return level.size > 0 ? level.price : touch(tape, book, side) - side * depth;
}

DEVICE void submit(const Tape& tape, const Control& control, Account& account, int order, int seen_book) {
  if (order == WAIT) return;
  int side = order_side(order), lots = control.lots;
  if (side == 0) side = -sign(account.position), lots = abs(account.position);
  if (lots == 0) {
    account.orders_acted += account.working_side != 0;
    return cancel(account);
  }
  const int book = tape.events[account.event].book;
  const bool at_market = order_level(order) == AT_MARKET;
  const int price = at_market ? 0 : limit_price(tape, seen_book, side, order_level(order));
  if (!at_market && side == account.working_side && price == account.working_price) {
    account.working_lots = min(account.working_lots, lots);
    return;
  }
  if (abs(account.position + side * lots) > control.max_position) return;
  account.orders_acted += 1;
  cancel(account);
  if (!is_tradable(tape, book)) return;
  if (at_market) {
    walk_book(tape, account, book, side, lots);
    return;
  }
  account.working_side = side, account.working_price = price, account.working_lots = lots;
  account.ahead = size_at(tape, book, side, price);
  if (is_reached(tape, book, account)) fill_working(account, lots);
}

DEVICE void force_close(const Tape& tape, const Control& control, Account& account) {
  cancel(account);
  if (account.position == 0) return;
  const int side = -sign(account.position), met = tape.events[account.event].book;
  int book = met;
  while (!is_tradable(tape, book)) --book;
  const int lots = abs(account.position);
  const int worst = walk_book(tape, account, book, side, lots);
  const int unfilled = abs(account.position);
  fill(account, side, worst, unfilled);
  account.cash -= 1LL * control.close_penalty * (book == met ? unfilled : lots);
}
