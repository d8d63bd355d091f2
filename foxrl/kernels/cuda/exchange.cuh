// Orders and fills on a replayed book. Reference: sim/exchange.py, matched exactly, function for function.
// Only the reference keeps a journal.
#pragma once
#include "book.cuh"

// The tables of sim/orders.py. Only the adapter's orders carry a size of their own.
constexpr int WAIT = 0, CANCEL = 9, ORDER_BITS = 4;
constexpr int AT_MARKET = -1;
DEVICE int order_kind(int order) { return CONTINUOUS ? order & (1 << ORDER_BITS) - 1 : order; }
DEVICE int order_side(int order) { return order == WAIT || order_kind(order) >= 7 ? 0 : order_kind(order) <= 3 ? 1 : -1; }
DEVICE int order_level(int order) { return (order_kind(order) - 1) % 3 - 1; }

DEVICE int sign(int value) { return (value > 0) - (value < 0); }

DEVICE void fill(Account& account, int side, int price, int lots) {
  account.position += side * lots;
  account.cash -= 1LL * side * lots * price;
  account.lots_traded += lots;
}

DEVICE void forget_working(Account& account) {
  account.working_side = account.working_price = account.working_lots = 0;
  account.working_step = account.working_age = account.level_size = 0;
  account.ahead = 0;
}

DEVICE void fill_working(Account& account, int lots) {
  lots = min(lots, account.working_lots);
  fill(account, account.working_side, account.working_price, lots);
  account.working_lots -= lots;
  if (account.working_lots == 0) forget_working(account);
}

DEVICE bool is_reached(Top top, const Account& account) {
  const int side = account.working_side;
  return side * top.of(-side).price <= side * account.working_price;
}

template <class Fill>
DEVICE void apply_book(const Tape& tape, const Control& control, Account& account, int book, Top top) {
  if (is_reached(top, account)) return fill_working(account, account.working_lots);
  const int size = size_at(tape, book, top.of(account.working_side), account.working_side, account.working_price);
  if (size != UNKNOWN_SIZE) {
    const int before = account.level_size == UNKNOWN_SIZE ? size : account.level_size;
    account.ahead = Fill::requeue(account.ahead, before, size, control.queue_setting);
  }
  account.level_size = size;
}

DEVICE void apply_trade(const Control& control, Account& account, Event event) {
  const int side = account.working_side, opposing_lots = -side * event.trade_lots;
  const long long through = side * (2LL * account.working_price - event.trade_half_ticks);
  if (opposing_lots > 0 && through > 0) {
    fill_working(account, account.working_lots);
  } else if (opposing_lots > 0 && through == 0) {
    if (account.level_size != UNKNOWN_SIZE) account.level_size = max(account.level_size - opposing_lots, 0);
    const double beyond_queue = opposing_lots - account.ahead;
    account.ahead = max(0.0, -beyond_queue);
    const int lots = int(beyond_queue + 0.5);
    if (lots > 0 && !control.drawn_lots) fill_working(account, lots);
  }
}

template <class Fill>
DEVICE void run_until(const Tape& tape, const Control& control, Account& account, int last_event) {
  if (account.working_side != 0 && account.event < last_event) {
    // Each event is loaded two turns early and its book one, so that no turn waits for memory.
    const auto event_at = [&](int ahead) { return tape.events[min(account.event + ahead, last_event)]; };
    Event event = event_at(1), next = event_at(2);
    Top top = top_of(tape, event.book);
#pragma unroll 1
    do {
      const Event after_next = event_at(3);
      const Top next_top = top_of(tape, next.book);
      if (top.is_tradable()) {
        if (event.trade_lots == 0) apply_book<Fill>(tape, control, account, event.book, top);
        else apply_trade(control, account, event);
      }
      event = next, next = after_next, top = next_top;
    } while (account.working_side != 0 && ++account.event < last_event);
  }
  account.event = last_event;
}

DEVICE void draw_fill(const Tape& tape, const Control& control, Account& account, int row, int book) {
  const int side = account.working_side, age = account.working_age;
  account.working_age = min(age + 1, NEVER - 1);
#pragma unroll 1
  for (int depth = 0; depth < ORDER_DEPTHS; ++depth) {
    if (side * account.working_price < side * limit_price(tape, book, side, depth)) continue;
    if (age >= tape.fill_ages[(2LL * row + book_side(side)) * ORDER_DEPTHS + depth])
      fill_working(account, control.drawn_lots);
    return;
  }
}

DEVICE int walk_book(const Tape& tape, Account& account, int book, int side, int lots, int penalty) {
  if (account.taken_book != book) {
    account.taken_book = book;
    account.taken[0] = account.taken[1] = 0;
  }
  const bool from_asks = side > 0;  // an index that is not constant would move the account out of registers
  int already_taken = from_asks ? account.taken[1] : account.taken[0], price = 0;
#pragma unroll 1
  for (int depth = 0; depth < DEPTH && lots > 0; ++depth) {
    const Level level = quote(tape, book, -side, depth);
    if (level.size == 0) break;
    price = level.price;
    const int taking = min(lots, max(level.size - already_taken, 0));
    already_taken = max(already_taken - level.size, 0);
    fill(account, side, price + side * penalty, taking);
    account.taken[0] += from_asks ? 0 : taking, account.taken[1] += from_asks ? taking : 0;
    lots -= taking;
  }
  return price;
}

struct Terms { int side, lots; };

DEVICE Terms order_terms(const Control& control, int position, int order) {
  if (CONTINUOUS && order == CANCEL) return {0, 0};
  if (order_side(order) == 0) return {-sign(position), abs(position)};
  const int lots = CONTINUOUS ? order >> ORDER_BITS : control.lots;
  if (control.executes) return {-sign(position), min(lots, abs(position))};
  return {order_side(order), lots};
}

// Without RESTS no order is a limit order, and their code is left out.
template <bool RESTS>
DEVICE void submit(const Tape& tape, const Control& control, Account& account, int order, const Row& seen) {
  if (order == WAIT) return;
  account.travelling -= 1;
  const auto [side, lots] = order_terms(control, account.position, order);
  if (lots == 0) {
    account.orders_acted += account.working_side != 0;
    return forget_working(account);
  }
  const int book = seen.arrival_book, level = RESTS ? order_level(order) : AT_MARKET;
  const Top top = top_of(tape, book);
  const int price = level > 0 ? limit_price(tape, seen.book, side, level) : seen.touch(side);
  if (level != AT_MARKET && side == account.working_side && price == account.working_price) {
    account.working_lots = min(account.working_lots, lots);
    return;
  }
  if (abs(account.position + side * lots) > control.max_position) return;
  account.orders_acted += 1;
  forget_working(account);
  if (!top.is_tradable()) return;
  if (level == AT_MARKET) {
    walk_book(tape, account, book, side, lots, 0);
    return;
  }
  account.working_side = side, account.working_price = price, account.working_lots = lots;
  account.working_step = account.arrived - 1;
  account.ahead = account.level_size = size_at(tape, book, top.of(side), side, price);
  if (is_reached(top, account)) fill_working(account, lots);
}

DEVICE void force_close(const Tape& tape, const Control& control, Account& account) {
  account.arrived += 1;
  forget_working(account);
  if (account.position == 0) return;
  const int side = -sign(account.position), met = tape.events[account.event].book;
  const int book = last_tradable(tape, met), penalty = control.close_penalty * (book != met);
  const int worst = walk_book(tape, account, book, side, abs(account.position), penalty);
  fill(account, side, worst + side * control.close_penalty, abs(account.position));
}
