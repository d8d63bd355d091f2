// What the exchange did with each order. The blotter is made from it.
#pragma once
#include "exchange.h"

struct Entry {
  long long event_ns;  // of the last event before it
  int episode;
  int order;         // the step at which it was sent
  int step;          // whose reward it is part of
  int last_arrived;  // the step of the last order to reach the exchange
  int kind;
  int side;
  int price;
  int lots;
  int position;        // afterwards
  int mid_half_ticks;  // just before
};

struct Journal {
  const long long* event_ns;
  Entry* entries;
  long long capacity;
  long long* count;  // it runs on when the entries are full, to say how many are needed

  DEVICE void record(const MarketData& market, const Account& account, Kind kind, int side, long long price, int lots, int book) const {
    if (lots == 0) return;
    const long long at = (*count)++;
    if (at >= capacity) return;
    const Top top = top_of(market, last_tradable(market, book));
    Entry& entry = entries[at];
    entry.event_ns = event_ns[account.event], entry.episode = account.episode;
    entry.step = account.step - 1, entry.last_arrived = account.arrived - 1;
    entry.order = account.working_side ? account.working_step : entry.last_arrived;
    entry.kind = int(kind), entry.side = side, entry.price = int(price), entry.lots = lots;
    entry.position = account.position, entry.mid_half_ticks = top.bid.price + top.ask.price;
  }
};
