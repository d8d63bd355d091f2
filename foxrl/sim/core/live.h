// Where an episode meets a real exchange: what to tell the gateway, and the account that it reports.
#pragma once
#include "episode.h"
#include "queue.h"

struct Instruction {
  int kind;  // of a command
  int side, lots;
  int price;  // of a limit order, or the worst that another may pay
};

// Changes the exchange's account as the action from this row will, if its market orders fill and its limit orders rest.
template <class Exchange>
DEVICE void intend(const Exchange& exchange, const Command* action, const Row& row, Instruction* instructions) {
  Account& account = exchange.account;
  bool makes_order[MOST_LEGS], has_acted = false;
  account.arrived += 1;
  for (int leg = 0; leg < exchange.shape.legs; ++leg) {
    const auto [side, lots] = exchange.allowed_terms(action[leg]);
    const bool is_dropped = action[leg] == KEEP || (lots > 0 && lots > room_for(exchange.params.mandate, account.position, side));
    instructions[leg] = is_dropped ? Instruction{}
                         : lots     ? Instruction{kind_of(action[leg]), side, lots, exchange.price_of(action[leg], row, side)}
                                    : Instruction{CANCEL, 0, 0, 0};
    makes_order[leg] = !is_dropped && exchange.make_way(account.orders[leg], action[leg], row, has_acted);
  }
  for (int leg = 0; leg < exchange.shape.legs; ++leg) {
    if (!makes_order[leg]) continue;
    auto& [kind, side, lots, price] = instructions[leg];
    price = exchange.price_of(action[leg], row, side);  // the other legs have changed since
    lots = exchange.lots_beside_others(exchange.allowed_terms(action[leg]), kind == LIMIT ? price : touch(row, -side));
    if (lots == 0) instructions[leg] = {CANCEL, 0, 0, 0};
    else if (kind == MARKET) account.position += side * lots;
    else account.orders[leg] = {0, 0, side, price, lots, 0, 0, 0, 0, 0};
  }
}

// What the gate and the exchange will make of an action, after those that are in flight. There is one for each leg.
template <class Sent>
DEVICE void preview(const MarketData& market, const SimParams& params, Account account, const Sent& sent, const Command* action,
                    Instruction* instructions) {
  const Exchange<Queue, Shape> exchange{market, params, account, nullptr, sent.shape};
  const Row* const rows = market.rows + account.start;
  const bool goes_out = passes_gate(params, account.parent, account.position, rows[account.step].confidence, action, sent.shape.legs);
  for (int step = account.arrived; step <= account.step; ++step) {
    Command commands[MOST_LEGS];
    for (int leg = 0; leg < sent.shape.legs; ++leg)
      commands[leg] = step < account.step ? sent.at(account.step, step, leg) : goes_out ? action[leg] : KEEP;
    intend(exchange, commands, rows[step], instructions);
  }
}

// The next row of a live episode. Its market data has `events` so far.
struct NextRow {
  long long step, time_ns, due_ns, event, events, tick_table;
  double confidence;
};

// Reference: `arrivals` in sim/market_data.py.
DEVICE int arrival_of(const MarketData& market, int seen, int events, long long due_ns) {
  if (due_ns == market.event_ns[seen]) return seen;
  for (int last = events - 1; seen < last;) {
    const int middle = seen + (last - seen + 1) / 2;
    if (market.event_ns[middle] <= due_ns) seen = middle;
    else last = middle - 1;
  }
  return seen;
}

// When the orders from these rows arrive, as far as that is known from so many events.
DEVICE void settle_arrivals(const MarketData& market, int first, int last, int events) {
  Row* const rows = const_cast<Row*>(market.rows);
  for (int at = first; at <= last; ++at) {
    const long long due_ns = market.due_ns[at];
    Row& row = rows[at];
    row.arrival = arrival_of(market, row.event, events, due_ns), row.arrival_book = market.events[row.arrival].book;
    int later = at + 1;
    while (later <= last && rows[later].event <= row.arrival && market.row_ns[later] <= due_ns) ++later;
    row.rows_in_flight = min(later - at - 1, MOST_IN_FLIGHT);
  }
}

// The orders from the row `unsettled` on have not arrived yet.
// Reference: `MarketDataLoader._unpack` in sim/market_data.py.
DEVICE void add_row(const MarketData& market, const NextRow& next, int unsettled) {
  Row* const rows = const_cast<Row*>(market.rows);
  const int step = next.step, book = market.events[next.event].book;
  const Top top = top_of(market, book);
  rows[step] = {int(next.event), book, top.bid.price, top.ask.price, 0, 0, 0, (unsigned short)next.tick_table, float(next.confidence)};
  const_cast<long long*>(market.row_ns)[step] = next.time_ns;
  const_cast<long long*>(market.due_ns)[step] = max(next.due_ns, step ? market.due_ns[step - 1] : 0);
  long long& volume = const_cast<long long*>(market.row_volume)[step] = step ? market.row_volume[step - 1] : 0;
  for (int event = next.event; step && event > rows[step - 1].event; --event) volume += magnitude(market.events[event].trade_lots);
  settle_arrivals(market, unsettled, step, next.events);
}

// Lots are positive when bought.
struct RealOrder {
  long long lots, price;
  long long joins_ns;  // when it reaches the exchange; 0 if that is not known, or was before the last row
};

struct RealAccount {
  long long position, lots_in_flight;
  RealOrder orders[MOST_LEGS];
};

// The queue model follows a real order from the last row to the event `now`. Only the gateway says what fills.
template <class Fill>
DEVICE Order followed(const MarketData& market, const SimParams& params, const Account& account, Shape shape, Fill fill, int leg,
                      const RealOrder& real, int now) {
  Account alone{};
  const Exchange<Fill, Shape> exchange{market, params, alone, nullptr, shape, fill};
  Order& order = alone.orders[0] = account.orders[leg];
  const int side = sign(real.lots), price = real.price;
  alone.event = account.event;
  if (real.joins_ns || order.side != side || order.price != price) {
    const long long joins_ns = real.joins_ns ? real.joins_ns : market.due_ns[account.step];
    alone.event = arrival_of(market, account.event, now + 1, joins_ns);
    const int book = last_tradable(market, market.events[alone.event].book);
    const int queue = size_at(market, book, quote(market, book, side, 0), side, price, params.depths);
    order = {double(queue), 0, side, price, 0, queue, 0, 0, alone.event, 0};
  }
  order.lots = magnitude(int(real.lots));
  for (int reaching[MOST_LEGS]; alone.event < now;) {
    const Event event = market.events[++alone.event];
    const Top top = top_of(market, event.book);
    if (shape.has_exact_queues) exchange.apply_removals();
    if (top.is_tradable()) event.trade_lots ? exchange.on_trade(event, reaching) : exchange.on_book(event.book, top);
  }
  return order;
}

// Moves to a step, with the real account in place of the simulated one. Lots in flight become the last step's order,
// and new fills shift the price as of now.
template <class Sent, class Fill>
DEVICE void adopt(const MarketData& market, const SimParams& params, Account& account, Sent& sent, Fill fill, const RealAccount& real, int step) {
  const int bought = real.position - account.position, now = market.rows[step].event;
  Burst{}.add(params, account.shift, market.row_ns[step], sign(bought), magnitude(bought), 0);
  for (int leg = 0; leg < sent.shape.legs; ++leg) {
    const RealOrder& given = real.orders[leg];
    account.orders[leg] = given.lots ? followed(market, params, account, sent.shape, fill, leg, given, now) : Order{};
  }
  account.step = step, account.event = now, account.position = real.position;
  account.orders_in_flight = step > 0 && real.lots_in_flight != 0;
  account.arrived = step - account.orders_in_flight;
  const Command in_flight = make_command(MARKET, sign(real.lots_in_flight), magnitude(int(real.lots_in_flight)));
  for (int leg = 0; leg < sent.shape.legs && account.orders_in_flight; ++leg) sent.add(step - 1, leg, leg ? KEEP : in_flight);
}
