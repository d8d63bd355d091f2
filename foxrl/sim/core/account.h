// One episode's standing with the exchange. Prices are in ticks and sizes in lots.
// Python reads the fields from here, and a new one starts at zero.
#pragma once
#include "parent.h"

constexpr int MOST_LEGS = 4;

// All zero where a leg is empty.
struct Order {
  double queue_ahead;  // replayed lots before ours in the queue; a model's estimate need not be whole
  int id;              // the step at which it was sent x the legs + its leg, so the older has the lower
  int side, price, lots;
  int level_size;  // at its price in the last book, less what has traded there since
  int age;         // draws that it has had
  int earned;      // lots that the queue would have filled, and that wait for a draw
  int joined;      // with exact queues: the last event at which an order ahead of it can have joined
  int lost;        // `Reaction::lost` of its place and size when it arrived
};

// What we have done to the price. impact.h has the model.
struct Shift {
  double ticks;
  long long ns;        // as of which
  double total_ticks;  // that it has cost so far; below zero, a gain that is not paid out
};

struct Account {
  long long cash;               // at the replayed prices
  long long marked_half_ticks;  // cash + position x mid, at the last step
  long long lots_traded;
  double charges_ticks;        // fees and impact, in this step
  int maker_lots, taker_lots;  // in this step
  int messages;                // in this step: orders and cancels, without the close's
  int episode;                 // its place in the batch
  int side;                    // -1 sees a mirrored market, as a parent order to sell does
  int start;                   // row
  int step;
  int length;            // steps before the episode ended, which a parent order does once it is filled
  int arrived;           // steps whose action has reached the exchange
  int orders_in_flight;  // actions that have not, other than waits
  int orders_acted;      // those that traded, rested or cancelled
  int event;             // the last one applied
  int position;          // a parent order to buy starts short
  int sweeps[2];         // how many of them taken.h remembers, of the bids and of the asks
  float carried;         // the part of a minimum order by which the adapter's market orders are ahead of their pace
  float retreat_ticks[2];  // by which others have backed away from our sales, and from our purchases
  Parent parent;
  Shift shift;
  Order orders[MOST_LEGS];
};

// What one step did. A reward is a function of it, and the verdict reads only its money.
struct LedgerLine {
  float money;  // the change in cash + position x mid, less fees and impact, in the task's unit
  int position;
  int maker_lots, taker_lots;
  int messages;
};

// Reference: `ChargedMoney` in sim/reward.py.
DEVICE float reward_of(const SimParams& params, const LedgerLine& line) {
  return line.money - params.holding_charge * line.position * line.position - params.message_charge * line.messages;
}

// The lots that others have traded between the episode's start and this row.
DEVICE long long volume_until(const MarketData& market, const Account& account, int row) {
  return market.row_volume[row] - market.row_volume[account.start];
}

// How many lots an order from this row may have.
DEVICE int lots_allowed(const MarketData& market, const SimParams& params, const Account& account, int position, int row) {
  constexpr int ANY_SIZE = 0x7fffffff;
  const bool is_capped = account.parent.lots && params.mandate.max_participation < 1;
  return is_capped ? lots_under_cap(params, account.parent, position, volume_until(market, account, row)) : ANY_SIZE;
}

// How many lots the mandate lets us add on this side. Whatever foresees an order's effect asks this too.
DEVICE int room_for(const Mandate& mandate, int position, int side) {
  return (mandate.reduces_only ? 0 : mandate.max_position) - side * position;
}
