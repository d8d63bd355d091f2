// The rules of the exchange, and the state that they keep. docs/fills.md states them in words.
#pragma once
#include "book.h"
#include "orders.h"

// One episode's standing with the exchange. Prices are in ticks and sizes in lots.
// Python reads its fields from here, and a new one starts at zero.
struct Account {
  long long cash;
  long long marked_half_ticks;  // cash + position x mid at the last step, before fees
  long long lots_traded;
  double queue_ahead;  // lots before ours in the queue; a model's estimate need not be whole
  int episode;       // its place in the batch
  int side;          // -1 sees a mirrored market, as a parent order to sell does
  int start;         // row
  int step;
  int length;        // steps before the episode ended, which a parent order does once it is filled
  int arrived;       // steps whose order has reached the exchange
  int orders_in_flight;    // orders that have not
  int orders_acted;  // those that traded, rested or cancelled
  int event;         // the last one applied
  int position;      // a parent order to buy starts short
  int working_side;  // +1 buys, -1 sells, 0: no working order
  int working_price;
  int working_lots;
  int working_step;  // at which it was sent
  int working_age;   // draws that it has had
  int level_size;    // at its price in the last book, less what has traded there since
  int taken_book;    // the book from which our market orders last took size
  int taken[2];      // from its bids and its asks
  float carried;     // the part of a lot by which the adapter's market orders are ahead of their pace
};

// What the exchange tells a journal. MARKET_CANCEL is of what a market order could not fill.
enum class Kind { MARKET_ORDER, LIMIT_ORDER, CLOSING_ORDER, CANCEL, MARKET_CANCEL, ACTIVE_FILL, PASSIVE_FILL, CLOSING_FILL };

struct NoJournal {
  DEVICE void record(const MarketData&, const Account&, Kind, int, long long, int, int) const {}
};

// Whether the exchange takes an order. Whatever foresees an order's effect asks this too.
DEVICE bool is_accepted(const SimParams& params, int position, Terms terms) {
  return magnitude(position + terms.side * terms.lots) <= params.max_position;
}

DEVICE void forget_working(Account& account) {
  account.working_side = account.working_price = account.working_lots = 0;
  account.working_step = account.working_age = account.level_size = 0;
  account.queue_ahead = 0;
}

// Without HAS_LIMIT_ORDERS no order is a limit order, and their code is left out.
template <class Fill, bool HAS_LIMIT_ORDERS = true, class Journal = NoJournal>
struct Exchange {
  const MarketData& market;
  const SimParams& params;
  Account& account;
  Fill fill_model = {};
  Journal journal = {};

  // An order, priced on the row that its sender saw, arrives.
  DEVICE void submit(int order, const Row& seen) const {
    if (order == WAIT) return;
    account.orders_in_flight -= 1;
    const auto [side, lots] = order_terms(params, account.position, order);
    if (lots == 0) {
      account.orders_acted += account.working_side != 0;
      return cancel_working();
    }
    const int book = seen.arrival_book, depth = HAS_LIMIT_ORDERS ? order_depth(order) : AT_MARKET;
    const Top top = top_of(market, book);
    const int price = limit_price(market, seen, side, depth);
    if (depth != AT_MARKET && side == account.working_side && price == account.working_price) return cut_working_to(lots);
    if (!is_accepted(params, account.position, {side, lots})) return;
    account.orders_acted += 1;
    cancel_working();
    if (depth == AT_MARKET) take(book, top, side, lots);
    else rest(book, top, side, price, lots);
  }

  // The market runs on, up to and with this event.
  DEVICE void run_until(int last_event) const {
    if (account.working_side != 0 && account.event < last_event) {
      // Each event is loaded two turns early and its book one, so that no turn waits for memory.
      const auto event_at = [&](int offset) { return market.events[min(account.event + offset, last_event)]; };
      account.event += 1;
      Event event = event_at(0), next = event_at(1);
      Top top = top_of(market, event.book);
      NO_UNROLL
      do {
        const Event after_next = event_at(2);
        const Top next_top = top_of(market, next.book);
        if (top.is_tradable()) {
          if (event.trade_lots == 0) on_book(event.book, top);
          else on_trade(event);
        }
        event = next, next = after_next, top = next_top;
      } while (account.working_side != 0 && ++account.event <= last_event);
    }
    account.event = last_event;
  }

  // The working order's chance in the step from this row, by the depth at which it then stood.
  DEVICE void draw_fill(int row_index, const Row& row) const {
    const int side = account.working_side, age = account.working_age;
    const int depth = depth_of(market, row, side, account.working_price);
    account.working_age = min(age + 1, NEVER - 1);
    if (depth < ORDER_DEPTHS && age >= market.fill_ages[(2LL * row_index + book_side(side)) * ORDER_DEPTHS + depth])
      fill_working(params.drawn_lots, Kind::PASSIVE_FILL, row.book);
  }

  // Lots beyond the visible depth pay a penalty. If the book is not tradable, all of them do.
  DEVICE void force_close() const {
    account.arrived += 1;
    cancel_working();
    if (account.position == 0) return;
    const int side = -sign(account.position), met = current_book(), book = last_tradable(market, met);
    record(Kind::CLOSING_ORDER, side, 0, magnitude(account.position), book);
    const int penalty = params.close_penalty * (book != met);
    const int worst = walk_book(book, side, magnitude(account.position), penalty, Kind::CLOSING_FILL);
    fill(side, worst + 1LL * side * params.close_penalty, magnitude(account.position), Kind::CLOSING_FILL, book);
  }

  // The rest are the parts of those four.

  DEVICE void take(int book, Top top, int side, int lots) const {
    const int target = account.position + side * lots;
    record(Kind::MARKET_ORDER, side, 0, lots, book);
    if (top.is_tradable()) walk_book(book, side, lots, 0, Kind::ACTIVE_FILL);
    record(Kind::MARKET_CANCEL, side, 0, magnitude(target - account.position), book);
  }

  DEVICE void rest(int book, Top top, int side, int price, int lots) const {
    record(Kind::LIMIT_ORDER, side, price, lots, book);
    if (!top.is_tradable()) return record(Kind::CANCEL, side, price, lots, book);
    account.working_side = side, account.working_price = price, account.working_lots = lots;
    account.working_step = account.arrived - 1;
    account.queue_ahead = account.level_size = size_at(market, book, top.of(side), side, price);
    if (is_reached(top)) fill_working(lots, Kind::ACTIVE_FILL, book);
  }

  DEVICE void on_book(int book, Top top) const {
    if (is_reached(top)) return fill_working(account.working_lots, Kind::PASSIVE_FILL, book - 1);
    const int size = size_at(market, book, top.of(account.working_side), account.working_side, account.working_price);
    if (size != UNKNOWN_SIZE) {
      const int before = account.level_size == UNKNOWN_SIZE ? size : account.level_size;
      account.queue_ahead = fill_model.on_depth(account.queue_ahead, before, size, params.queue_setting);
    }
    account.level_size = size;
  }

  DEVICE void on_trade(Event trade) const {
    const int side = account.working_side, opposing_lots = -side * trade.trade_lots;
    const long long through = side * (2LL * account.working_price - trade.trade_half_ticks);
    if (opposing_lots > 0 && through > 0) {
      fill_working(account.working_lots, Kind::PASSIVE_FILL, trade.book);
    } else if (opposing_lots > 0 && through == 0) {
      if (account.level_size != UNKNOWN_SIZE) account.level_size = max(account.level_size - opposing_lots, 0);
      const double beyond_queue = opposing_lots - account.queue_ahead;
      account.queue_ahead = max(0.0, -beyond_queue);
      const int lots = int(beyond_queue + 0.5);  // an estimated queue is rounded to whole lots
      if (lots > 0 && !params.drawn_lots) fill_working(lots, Kind::PASSIVE_FILL, trade.book);
    }
  }

  // Whether the far quote has come to the working order.
  DEVICE bool is_reached(Top top) const {
    const int side = account.working_side;
    return side * top.of(-side).price <= side * account.working_price;
  }

  // Takes up to `lots` from the far side, and returns the last price that it looked at.
  DEVICE int walk_book(int book, int side, int lots, int penalty, Kind kind) const {
    if (account.taken_book != book) {
      account.taken_book = book;
      account.taken[0] = account.taken[1] = 0;
    }
    const bool from_asks = side > 0;  // an index that is not constant would move the account out of a GPU's registers
    int already_taken = from_asks ? account.taken[1] : account.taken[0], price = 0;
    NO_UNROLL
    for (int depth = 0; depth < DEPTH && lots > 0; ++depth) {
      const Level level = quote(market, book, -side, depth);
      if (level.size == 0) break;
      price = level.price;
      const int taking = min(lots, max(level.size - already_taken, 0));
      already_taken = max(already_taken - level.size, 0);
      fill(side, price + 1LL * side * penalty, taking, kind, book);
      account.taken[0] += from_asks ? 0 : taking, account.taken[1] += from_asks ? taking : 0;
      lots -= taking;
    }
    return price;
  }

  DEVICE void fill_working(int lots, Kind kind, int book) const {
    lots = min(lots, account.working_lots);
    fill(account.working_side, account.working_price, lots, kind, book);
    account.working_lots -= lots;
    if (account.working_lots == 0) forget_working(account);
  }

  // `book` is the one just before the fill.
  DEVICE void fill(int side, long long price, int lots, Kind kind, int book) const {
    account.position += side * lots;
    account.cash -= side * lots * price;
    account.lots_traded += lots;
    record(kind, side, price, lots, book);
  }

  // What is left keeps its place in the queue.
  DEVICE void cut_working_to(int lots) const {
    record(Kind::CANCEL, account.working_side, account.working_price, max(account.working_lots - lots, 0), current_book());
    account.working_lots = min(account.working_lots, lots);
  }

  DEVICE void cancel_working() const {
    cut_working_to(0);
    forget_working(account);
  }

  DEVICE int current_book() const { return market.events[account.event].book; }

  DEVICE void record(Kind kind, int side, long long price, int lots, int book) const {
    journal.record(market, account, kind, side, price, lots, book);
  }
};
