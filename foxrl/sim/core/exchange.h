// The rules of the exchange. docs/fills.md states them in words.
#pragma once
#include "commands.h"
#include "impact.h"
#include "reaction.h"
#include "taken.h"

// What the exchange tells a journal. MARKET_CANCEL is of what a market order could not fill.
// UNFILLED lots are those of a close that a parent's limits forbid. They are booked at what they would have cost.
enum class Kind { MARKET_ORDER, LIMIT_ORDER, CLOSING_ORDER, CANCEL, MARKET_CANCEL, ACTIVE_FILL, PASSIVE_FILL, CLOSING_FILL, UNFILLED };

// `book` is the one just before it.
struct Report {
  Kind kind;
  int id, side;
  long long price;
  int lots, book;
  double fee_ticks = 0, impact_ticks = 0;
};

struct NoJournal {
  template <class Exchange>
  DEVICE void record(const Exchange&, const Report&) const {}
};

// Of an order that is sent from this row. A share of the spread is rounded away from the far side.
DEVICE int limit_price(const MarketData& market, const SimParams& params, const Parent& parent, const Row& row, int side, Command command) {
  const int into_spread = percent_of(command) ? int(1LL * (row.ask - row.bid) * percent_of(command) / 100) : 0;
  const int from = level_price(market, row, side, depth_of(command)) + side * into_spread, ticks = side * ticks_of(command);
  int price = from + ticks * price_step_at(market, params, parent, row, from - (ticks < 0)) * params.units_a_tick;
  if (is_short_of_mid(command)) price = side * min(side * price, side * touch(row, side) + (row.ask - row.bid - 1) / 2);
  price = within_limit(parent, side, price);
  const int step = price_step_at(market, params, parent, row, price);
  return step > 1 ? rounded_to(step * params.units_a_tick, side, price) : price;
}

// Loops over the legs are unrolled, since an index that is not constant would move the account out of a GPU's registers.
template <class Fill, class Shape, class Journal = NoJournal>
struct Exchange {
  const MarketData& market;
  const SimParams& params;
  Account& account;
  Sweep* sweeps;  // [side, MOST_SWEEPS]
  Shape shape = {};
  Fill fill_model = {};
  Journal journal = {};

  // An action, priced on the row that its sender saw, arrives at a book with this top. The orders that it replaces all
  // go first, so that a pair of quotes can move past each other.
  template <class Action>
  DEVICE void submit(Action command_in, const Row& seen, Top top) const {
    bool is_sent = false, has_acted = false, makes_order[MOST_LEGS];
    UNROLLED
    for (int leg = 0; leg < shape.legs; ++leg) {
      is_sent |= command_in(leg) != KEEP;
      makes_order[leg] = command_in(leg) != KEEP && make_way(account.orders[leg], command_in(leg), seen, has_acted);
    }
    UNROLLED
    for (int leg = 0; leg < shape.legs; ++leg)
      if (makes_order[leg]) has_acted |= place(leg, command_in(leg), seen, top);
    account.orders_in_flight -= is_sent, account.orders_acted += has_acted;
  }

  // Levels that the touch has passed have left the book, and with them what we took.
  DEVICE void forget_levels_passed(const Row& row) const {
    Taken bids{market, sweeps, account.sweeps[0], -1, params.depths}, asks{market, sweeps + MOST_SWEEPS, account.sweeps[1], 1, params.depths};
    bids.forget_before(row.bid), asks.forget_before(row.ask);
    account.sweeps[0] = bids.height, account.sweeps[1] = asks.height;
  }

  // The market runs on, up to and with this event.
  DEVICE void run_until(int last_event) const {
    NO_UNROLL
    while (is_any_working() && account.event < last_event) {
      // Most events only move the queues. Fills stay out of their loop, so that on a GPU it is short.
      int reaching[MOST_LEGS];
      bool may_fill;
      // Each event is loaded two turns early and its book one, so that no turn waits for memory.
      const auto event_at = [&](int offset) { return market.events[min(account.event + offset, last_event)]; };
      Event event, next = event_at(1), after_next = event_at(2);
      Top top, next_top = top_of(market, next.book);
      NO_UNROLL
      do {
        account.event += 1;
        event = next, next = after_next, top = next_top;
        after_next = event_at(2), next_top = top_of(market, next.book);
        if (shape.has_exact_queues) apply_removals();
        may_fill = top.is_tradable() && (event.trade_lots ? on_trade(event, reaching) : on_book(event.book, top));
      } while (!may_fill && account.event < last_event);
      if (may_fill) fill_all(event, top, reaching);
    }
    account.event = max(account.event, last_event);
  }

  // Each working order's chance in the step from this row, by the depth at which it then stood.
  // A side has one draw, which goes to the order that is first in line. It never fills sooner than a queue would.
  DEVICE void draw_fills(int row_index, const Row& row) const {
    bool is_drawn[MOST_LEGS];
    UNROLLED
    for (int leg = 0; leg < shape.legs; ++leg) {
      Order& order = account.orders[leg];
      const int depth = order.side ? depth_of(market, row, order.side, order.price) : ORDER_DEPTHS;
      is_drawn[leg] = depth < ORDER_DEPTHS && own_lots_before(order) == 0 &&
                       order.age >= market.fill_ages[(2LL * row_index + book_side(order.side)) * ORDER_DEPTHS + depth];
      if (order.side) order.age = min(order.age + 1, NEVER - 1);
    }
    UNROLLED
    for (int leg = 0; leg < shape.legs; ++leg) {
      Order& order = account.orders[leg];
      const int lots = !is_drawn[leg] ? 0 : params.has_queues ? min(params.drawn_lots, order.earned) : params.drawn_lots;
      order.earned = max(order.earned - lots, 0);
      if (lots > 0) fill_resting(order, lots, row.book);
    }
  }

  // Lots beyond the visible depth pay a penalty. If the book is not tradable, all of them do.
  DEVICE void force_close() const {
    account.arrived += 1;
    UNROLLED
    for (int leg = 0; leg < shape.legs; ++leg) cut_to(account.orders[leg], 0);
    if (account.position == 0) return;
    const int side = -sign(account.position), met = current_book(), book = last_tradable(market, met), id = new_id(0);
    const Level touch = quote(market, book, -side, 0);
    const int tick = tick_at(market, market.rows[last_sent_from()], touch.price) * params.units_a_tick;
    const long long penalty = 1LL * side * params.mandate.close_penalty_ticks * tick;
    Burst burst;
    const auto fill_at = [&](long long price, int lots) {
      const bool is_too_dear = account.parent.lots && side * price > 1LL * side * account.parent.worst_price;
      const int allowed = is_too_dear ? 0 : min(lots, allowance());
      fill({Kind::CLOSING_FILL, id, side, price, allowed, book}, touch.price, burst);
      fill({Kind::UNFILLED, id, side, price, lots - allowed, book}, touch.price, burst);
    };
    journal.record(*this, {Kind::CLOSING_ORDER, id, side, 0, magnitude(account.position), book});
    const int worst = sweep(book, touch, side, side * ANY_PRICE, magnitude(account.position), true,
                            [&](int price, int lots) { fill_at(price + penalty * (book != met), lots); });
    fill_at(worst + penalty, magnitude(account.position));
  }

  // An order acts when it arrives, which is after the last event before it.
  DEVICE long long now_ns() const { return max(market.event_ns[account.event], market.due_ns[last_sent_from()]); }

  // The rest are the parts of those.

  DEVICE bool rests(Command command) const { return shape.has_limit_orders && kind_of(command) == LIMIT; }

  DEVICE int allowance() const { return lots_allowed(market, params, account, account.position, last_sent_from()); }

  DEVICE Terms allowed_terms(Command command) const {
    const Terms terms = terms_of(params, account.parent, account.position, command);
    return {terms.side, cut_by(params, terms.lots, allowance())};
  }

  // A market order stops short of our own orders on the far side.
  DEVICE int price_of(Command command, const Row& seen, int side) const {
    if (rests(command)) return limit_price(market, params, account.parent, seen, side, command);
    int price = within_limit(account.parent, side, side * ANY_PRICE);
    UNROLLED
    for (int leg = 0; leg < shape.legs && shape.legs > 1; ++leg) {
      const Order& ours = account.orders[leg];
      if (ours.side == -side) price = side * min(side * price, side * ours.price - tick_at(market, seen, ours.price - (side > 0)));
    }
    return price;
  }

  // Whether the command makes a new order. One that repeats the working order's price keeps that order, and its place.
  DEVICE bool make_way(Order& working, Command command, const Row& seen, bool& has_acted) const {
    const auto [side, lots] = allowed_terms(command);
    const bool repeats = lots > 0 && rests(command) && side == working.side && price_of(command, seen, side) == working.price;
    if (!repeats && lots > 0 && lots > room_for(params.mandate, account.position, side)) return false;
    has_acted |= !repeats && working.side != 0;
    account.messages += working.lots > (repeats ? lots : 0);
    cut_to(working, repeats ? lots : 0);
    return !repeats && lots > 0;
  }

  // How many lots a new order may have beside the other legs' orders. It has none if it would meet one of them at
  // the price `reached`: a limit order's own, or the far touch.
  DEVICE int lots_beside_others(Terms terms, int reached) const {
    if (shape.legs == 1) return terms.lots;
    int room = min(room_for(params.mandate, account.position, terms.side), allowance());
    bool meets_ours = false;
    UNROLLED
    for (int other = 0; other < shape.legs; ++other) {
      const Order& order = account.orders[other];
      room -= order.side == terms.side ? order.lots : 0;
      meets_ours |= order.side == -terms.side && terms.side * order.price <= terms.side * reached;
    }
    const int lots = params.mandate.reduces_only ? cut_by(params, terms.lots, room) : terms.lots;
    return lots <= 0 || lots > room || meets_ours ? 0 : lots;
  }

  // False if it is refused.
  DEVICE bool place(int leg, Command command, const Row& seen, Top top) const {
    const Terms terms = allowed_terms(command);
    const bool is_limit = rests(command);
    const int side = terms.side, price = price_of(command, seen, side);
    const int lots = lots_beside_others(terms, is_limit ? price : top.of(-side).price);
    if (shape.legs > 1 && lots == 0) return false;
    enter(leg, is_limit, side, price, lots, seen, top);
    return true;
  }

  // It takes what the book offers up to its price, and a limit order rests with the remainder.
  DEVICE void enter(int leg, bool is_limit, int side, int price, int lots, const Row& seen, Top top) const {
    account.messages += 1;
    const int id = new_id(leg), book = seen.arrival_book;
    journal.record(*this, {is_limit ? Kind::LIMIT_ORDER : Kind::MARKET_ORDER, id, side, is_limit ? price : 0, lots, book});
    const int target = account.position + side * lots;
    Burst burst;
    if (top.is_tradable() && top.reaches(side, price))
      sweep(book, top.of(-side), side, price, lots, true,
            [&](int at, int taking) { fill({Kind::ACTIVE_FILL, id, side, at, taking, book}, top.of(-side).price, burst); });
    const int left = magnitude(target - account.position);
    if (is_limit && top.is_tradable() && left > 0) {
      const int queue = size_at(market, book, top.of(side), side, price, params.depths);
      account.orders[leg] = {double(queue), id, side, price, left, queue, 0, 0, shape.has_exact_queues ? account.event : 0, 0};
      if (shape.has_reaction) provoke(account.orders[leg], seen, top);
    } else {
      journal.record(*this, {is_limit ? Kind::CANCEL : Kind::MARKET_CANCEL, id, side, is_limit ? price : 0, left, book});
    }
  }

  // Others see all that we show on its side, so splitting an order hides nothing. The far side does not come back.
  DEVICE void provoke(Order& order, const Row& seen, Top top) const {
    int shown = 0;
    UNROLLED
    for (int leg = 0; leg < shape.legs; ++leg) shown += account.orders[leg].side == order.side ? account.orders[leg].lots : 0;
    const int ahead = order.side * (order.price - top.of(order.side).price), spread = top.ask.price - top.bid.price;
    const int place = place_of(ahead, tick_at(market, seen, order.price) * params.units_a_tick, spread), size = size_class_of(params.reaction, shown);
    order.lost = params.reaction.lost[place][size];
    const float retreat = ahead < 0 ? 0 : product(params.reaction.retreat_spreads[place][size], product(spread, params.unit_ticks));
    account.retreat_ticks[0] = max(account.retreat_ticks[0], order.side < 0 ? retreat : 0.f);
    account.retreat_ticks[1] = max(account.retreat_ticks[1], order.side > 0 ? retreat : 0.f);
  }

  // Those that come before this event. Each shortens a queue of ours only if its order joined before we did.
  DEVICE void apply_removals() const {
    const int end = market.queue_news[account.event].removals_end;
    NO_UNROLL
    for (int at = market.queue_news[account.event - 1].removals_end; at < end; ++at) {
      const Removal removal = market.removals[at];
      UNROLLED
      for (int leg = 0; leg < shape.legs; ++leg) {
        Order& order = account.orders[leg];
        if (lots_in_queue(removal, order) > 0 && stood_ahead(removal, account.event, order))
          order.queue_ahead = max(order.queue_ahead - lots_in_queue(removal, order), 0.);
      }
    }
  }

  // Of this trade, at the order's price. An exchange passes over some orders, such as the aggressor's own, so all that
  // did not go to those ahead of us would have been ours. A trade that names no order must get through the whole queue.
  DEVICE double lots_beyond(const Order& order, int traded) const {
    const QueueNews news = market.queue_news[account.event];
    double ahead = news.executions ? 0 : order.queue_ahead;
    NO_UNROLL
    for (int at = news.removals_end; at < news.removals_end + news.executions; ++at)
      if (stood_ahead(market.removals[at], account.event + 1, order)) ahead += lots_in_queue(market.removals[at], order);
    return traded - news.unseen_lots - ahead;
  }

  DEVICE int lots_in_queue(const Removal& removal, const Order& order) const {
    return removal.price == order.price ? max(order.side * removal.lots, 0) : 0;
  }

  // Times hold across records that were left out, and ages tell apart the events of one time.
  DEVICE bool stood_ahead(const Removal& removal, int next_event, const Order& order) const {
    const long long our_ns = market.event_ns[order.joined];
    return removal.joined_ns < our_ns || (removal.joined_ns == our_ns && removal.age >= next_event - order.joined);
  }

  // Moves the queues, and says whether the far quote has come to an order.
  DEVICE bool on_book(int book, Top top) const {
    bool is_reached = false;
    UNROLLED
    for (int leg = 0; leg < shape.legs; ++leg) {
      Order& order = account.orders[leg];
      if (order.side == 0) continue;
      is_reached |= top.reaches(order.side, order.price);
      const int size = size_at(market, book, top.of(order.side), order.side, order.price, params.depths);
      if (size != UNKNOWN_SIZE && size != order.level_size) {
        const int before = order.level_size == UNKNOWN_SIZE ? size : order.level_size;
        order.queue_ahead = fill_model.on_depth(order.queue_ahead, before, size, params.queue_setting);
      }
      // A level that comes into view is all taken to be ahead of us.
      if (shape.has_exact_queues && order.queue_ahead >= size) order.joined = account.event;
      order.level_size = size;
    }
    return is_reached;
  }

  // Moves the queues, and says whether any lots get as far as an order: `reaching` has them for each.
  DEVICE bool on_trade(Event trade, int* reaching) const {
    bool is_reached = false;
    UNROLLED
    for (int leg = 0; leg < shape.legs; ++leg) {
      Order& order = account.orders[leg];
      const int opposing_lots = -order.side * trade.trade_lots, ours = order.side * 2 * order.price, theirs = order.side * trade.trade_half_ticks;
      reaching[leg] = 0;
      if (opposing_lots <= 0 || theirs > ours) continue;
      const bool is_through = theirs < ours;
      if (is_through) order.queue_ahead = order.level_size = 0;
      if (order.level_size != UNKNOWN_SIZE) order.level_size = max(order.level_size - opposing_lots, 0);
      const bool is_exact = shape.has_exact_queues && !is_through;  // then the trade's removals move the queue
      const double beyond_queue = is_exact ? lots_beyond(order, opposing_lots) : opposing_lots - order.queue_ahead;
      if (!is_exact) order.queue_ahead = beyond_queue < 0 ? -beyond_queue : 0;
      // An estimated queue is rounded to whole lots.
      if (beyond_queue > 0) reaching[leg] = int(beyond_queue + 0.5) - own_lots_before(order);
      if (shape.draws_fills && !is_through) {
        if (!is_lost(order, trade)) order.earned += max(min(reaching[leg], order.lots - order.earned), 0);
        reaching[leg] = 0;
      }
      is_reached |= reaching[leg] > 0;
    }
    return is_reached;
  }

  DEVICE bool is_lost(const Order& order, Event trade) const {
    return shape.has_reaction && goes_elsewhere(order.lost, order.side, trade, quote(market, trade.book, order.side, 0).price, market.event_ns[account.event]);
  }

  // After a trade, with the lots that reach each order. After a book, each turn serves those that are first in line.
  DEVICE void fill_all(Event event, Top top, const int* reaching) const {
    const bool is_trade = event.trade_lots != 0;
    NO_UNROLL
    for (int turn = 0; turn < (is_trade ? 1 : shape.legs); ++turn) {
      UNROLLED
      for (int leg = 0; leg < shape.legs; ++leg) {
        Order& order = account.orders[leg];
        int lots = is_trade ? reaching[leg] : 0;
        if (lots > 0 && is_lost(order, event)) continue;
        if (!is_trade && order.side != 0 && top.reaches(order.side, order.price) && own_lots_before(order) == 0)
          sweep(event.book, top.of(-order.side), order.side, order.price, order.lots, false, [&](int, int taking) { lots += taking; });
        if (lots > 0) fill_resting(order, lots, event.book - !is_trade);
      }
    }
  }

  // Of our other orders on its side: those at better prices, and older ones at the same.
  DEVICE int own_lots_before(const Order& order) const {
    int lots = 0;
    UNROLLED
    for (int leg = 0; leg < shape.legs; ++leg) {
      const Order& other = account.orders[leg];
      const bool is_before = other.price == order.price ? other.id < order.id : order.side * other.price > order.side * order.price;
      if (other.side == order.side && is_before) lots += other.lots;
    }
    return lots;
  }

  // Takes up to `lots` from the far side, whose first `level` must reach `limit`. Returns the last price that it looked at.
  // Time refills a level only for a taker: a resting order would have met any new size as it came.
  template <class Take>
  DEVICE int sweep(int book, Level level, int side, int limit, int lots, bool is_taker, Take take) const {
    const bool of_asks = side > 0;
    Taken taken{market, sweeps + of_asks * MOST_SWEEPS, of_asks ? account.sweeps[1] : account.sweeps[0], side, params.depths};
    const auto refilled_ns = [&] { return is_taker ? market.row_ns[last_sent_from()] - params.refill_ns : -1; };
    Sweep done{0, 0, book, unsigned(last_sent_from()), false};
    NO_UNROLL
    for (int depth = 1;; ++depth) {
      const int gone = taken.gone_from(book, level, lots, refilled_ns), taking = min(lots, level.size - gone);
      take(level.price, taking);
      done.last_price = level.price, done.last_lots = gone + taking, done.is_deep = depth > 1, lots -= taking;
      if (lots == 0 || depth == DEPTH) break;
      level = quote(market, book, -side, depth);
      if (level.size == 0 || side * level.price > side * limit) break;
    }
    taken.add(done);
    account.sweeps[0] = of_asks ? account.sweeps[0] : taken.height, account.sweeps[1] = of_asks ? taken.height : account.sweeps[1];
    return done.last_price;
  }

  DEVICE void fill_resting(Order& order, int lots, int book) const {
    Burst burst;
    lots = min(lots, order.lots);
    fill({Kind::PASSIVE_FILL, order.id, order.side, order.price, lots, book}, order.price, burst);
    order.lots -= lots;
    if (order.lots == 0) order = {};
  }

  // Every fee and all impact is charged here.
  DEVICE void fill(Report report, int touch, Burst& burst) const {
    const int side = report.side, lots = report.lots;
    const bool is_maker = report.kind == Kind::PASSIVE_FILL;
    if (lots == 0) return;
    account.position += side * lots;
    account.cash -= side * lots * report.price;
    account.maker_lots += is_maker ? lots : 0, account.taker_lots += is_maker ? 0 : lots;
    double fee = is_maker ? params.maker_fee_ticks : params.taker_fee_ticks;
    if (shape.has_fee_rate) fee += product(is_maker ? params.maker_fee_rate : params.taker_fee_rate, fabs(double(report.price)));
    account.charges_ticks += report.fee_ticks = product(fee, lots);
    if (shape.has_impact) {
      const double beyond_touch = product(side * (report.price - touch), params.unit_ticks);
      report.impact_ticks = burst.add(params, account.shift, now_ns(), side, lots, beyond_touch);
    }
    if (shape.has_reaction && !is_maker) report.impact_ticks += product(side > 0 ? account.retreat_ticks[1] : account.retreat_ticks[0], lots);
    if (shape.has_impact || shape.has_reaction) account.charges_ticks += report.impact_ticks;
    journal.record(*this, report);
  }

  // What is left keeps its place in the queue.
  DEVICE void cut_to(Order& order, int lots) const {
    if (order.lots <= lots) return;
    journal.record(*this, {Kind::CANCEL, order.id, order.side, order.price, order.lots - lots, current_book()});
    order.lots = lots;
    if (lots == 0) order = {};
  }

  DEVICE bool is_any_working() const {
    bool found = false;
    UNROLLED
    for (int leg = 0; leg < shape.legs; ++leg) found |= account.orders[leg].side != 0;
    return shape.has_limit_orders && found;
  }

  DEVICE int current_book() const { return market.events[account.event].book; }
  DEVICE int last_sent_from() const { return account.start + max(account.arrived - 1, 0); }
  DEVICE int new_id(int leg) const { return (account.arrived - 1) * shape.legs + leg; }
};
