// What the exchange did with each order. The blotter is made from it.
#pragma once
#include "exchange.h"

struct Entry {
  long long ns;
  double fee_ticks, impact_ticks;
  int episode;
  int order;  // its id
  int step;   // whose line of the ledger it is part of
  int kind;
  int side;
  int price;
  int lots;
  int position;        // afterwards
  int mid_half_ticks;  // just before
};

struct Journal {
  Entry* entries;
  long long capacity;
  long long* count;  // it runs on when the entries are full, to say how many are needed
};

struct JournalWriter : Journal {
  template <class Exchange>
  void record(const Exchange& exchange, const Report& report) const {
    if (report.lots == 0) return;
    const long long at = (*count)++;
    if (at >= capacity) return;
    const Account& account = exchange.account;
    const Top top = top_of(exchange.market, last_tradable(exchange.market, report.book));
    Entry& entry = entries[at];
    entry.ns = exchange.now_ns(), entry.fee_ticks = report.fee_ticks, entry.impact_ticks = report.impact_ticks;
    entry.episode = account.episode, entry.order = report.id, entry.step = account.step - 1;
    entry.kind = int(report.kind), entry.side = report.side, entry.price = int(report.price), entry.lots = report.lots;
    entry.position = account.position, entry.mid_half_ticks = top.bid.price + top.ask.price;
  }
};
