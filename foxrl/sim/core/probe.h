// One order that no policy sends: a real one that is replayed, or its twin. It meets the exchange's usual rules.
#pragma once
#include "exchange.h"

struct Probe {
  int side, price, lots;
  int is_limit;
  int event, last_event;  // it arrives after the one, and rests until after the other
  int cuts;
  int tick_table;
};

// After that event, so many of its lots are cancelled.
struct Cut { int event, lots; };

template <class Exchange>
DEVICE void play(const Exchange& exchange, const Probe& probe, const Cut* cuts) {
  Order& order = exchange.account.orders[0];
  Row row{};
  row.arrival_book = exchange.market.events[exchange.account.event = probe.event].book, row.tick_table = probe.tick_table;
  exchange.enter(0, probe.is_limit, probe.side, probe.price, probe.lots, row, top_of(exchange.market, row.arrival_book));
  for (const Cut* cut = cuts; cut < cuts + probe.cuts; ++cut) {
    exchange.run_until(cut->event);
    exchange.cut_to(order, max(order.lots - cut->lots, 0));
  }
  exchange.run_until(probe.last_event);
}
