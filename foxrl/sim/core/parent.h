// The parent order of one episode, and its limits. docs/work-an-order.md states them in words.
#pragma once
#include "book.h"
#include "params.h"

constexpr int ANY_PRICE = 0x7fffffff;  // times the side, the limit of a market order

// All zero where the task has none. A kernel then knows that, and leaves out all that follows.
struct Parent {
  int side, lots, steps;
  int child_lots, worst_price;  // these follow from the others
};

// Successive turns spread evenly from `fewest` to `most`, as they do with any irrational stride. It is a share of 2^32.
DEVICE int spread_evenly(int fewest, int most, int turn, unsigned stride) {
  const unsigned share = unsigned(turn) * stride + (1u << 31);
  return fewest ? fewest + int(1ULL * share * unsigned(most - fewest + 1) >> 32) : most;
}

// What `given` leaves at zero follows from the episode's place. Two in a row buy and sell the same, so that a trend cancels.
DEVICE Parent parent_for(const SimParams& params, int episode, const Row& row, Parent given = {}) {
  constexpr unsigned GOLDEN = 2654435769u, SILVER = 1779033704u;
  const Mandate& mandate = params.mandate;
  if (!mandate.opening_lots) return {};
  const int side = given.side ? given.side : mandate.side ? mandate.side : 1 - 2 * (episode % 2);
  const int lots = given.lots ? given.lots : spread_evenly(mandate.min_lots, mandate.opening_lots, episode / 2, GOLDEN);
  const int steps = given.steps ? given.steps : spread_evenly(mandate.min_steps, params.horizon, episode / 2, SILVER);
  const double worst = floor(product(side * (1LL * row.bid + row.ask), 0.5) + product(mandate.limit_ticks, params.units_a_tick));
  return {side, lots, steps, max(int(1LL * params.lots * lots / mandate.opening_lots), 1), side * int(min(worst, double(ANY_PRICE)))};
}

DEVICE int steps_of(const SimParams& params, const Parent& parent) { return parent.lots ? parent.steps : params.horizon; }

DEVICE int within_limit(const Parent& parent, int side, int price) {
  return parent.lots ? side * min(side * price, side * parent.worst_price) : price;
}

// Our prices near this one are multiples of it.
DEVICE int price_step_at(const MarketData& market, const SimParams& params, const Parent& parent, const Row& row, int price) {
  const int tick = tick_at(market, row, price), wanted = parent.lots ? params.mandate.price_step : 1;
  return tick == 1 ? wanted : (wanted + tick - 1) / tick * tick;
}

// Away from the far side.
DEVICE int rounded_to(int step, int side, int price) { return price - side * ((side * price % step + step) % step); }

// How many more lots keep ours within their share of all that have traded, ours included.
DEVICE int lots_under_cap(const SimParams& params, const Parent& parent, int position, long long others_lots) {
  constexpr double SLACK = 1e-6;  // of a lot, for a share such as 0.2 that no double holds
  const double share = params.mandate.max_participation;
  const int done = parent.lots - magnitude(position);
  return max(int(min(product(others_lots, share / (1 - share)) + SLACK, double(parent.lots))) - done, 0);
}
