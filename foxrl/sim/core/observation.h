// What a policy sees: the market's inputs, and then its account's. sim/inputs.py names them, in the same order.
#pragma once
#include "episode.h"

struct InputLayout {
  int market;  // how many
  int has_adapter;
  int orders;  // legs whose working orders are shown
  int has_side;
  int has_countdown;
  int has_parent;
  int scales_orders;  // by the spread and the sizes at the touch. Otherwise they are in ticks and lots.
};

// A seller sees the market as a buyer would.
DEVICE float market_input(const SimParams& params, int side, int input, float feature) {
  return side < 0 && params.mirrored[input >> 5] >> (input & 31) & 1 ? -feature : feature;
}

// What tells one parent order from another, how it stands against the plain schedules, the room under its limits, and
// how much of its own impact is left.
template <class Observation>
DEVICE void observe_parent(const MarketData& market, const SimParams& params, const Account& account, const Row& row, int step, int at,
                           Observation observation) {
  constexpr Real MOST_SPREADS_SHOWN = 4;
  const Parent& parent = account.parent;
  const int left = magnitude(account.position), done = parent.lots - left, here = account.start + account.step;
  const Real room = parent.side * (Real(parent.worst_price) - touch(row, parent.side));
  observation[at++] = ratio(parent.lots, params.mandate.opening_lots);
  observation[at++] = ratio(parent.steps, params.horizon);
  observation[at++] = ratio(done, parent.lots) - ratio(step, parent.steps);
  observation[at++] = ratio(done, max(done + volume_until(market, account, here), 1LL));
  observation[at++] = max(-1.f, min(ratio(room, MOST_SPREADS_SHOWN * max(row.ask - row.bid, 1)), 1.f));
  observation[at++] = ratio(min(left, lots_allowed(market, params, account, account.position, here)), parent.lots);
  const Real whole_shift = params.impact_ticks_per_lot * parent.side * parent.lots;
  observation[at] = whole_shift ? ratio(shift_at(params, account.shift, market.row_ns[here]), whole_shift) : 0;
}

// How far an order lies behind the touch, and how much is ahead of it. Both are zero for an empty leg.
struct Standing { float distance, queue; };

// The logarithm shows a single tick within a wide spread, and has no ceiling.
DEVICE Standing scaled_standing(const MarketData& market, const Row& row, const Order& order, int tick) {
  constexpr Real SPREADS_AT_ONE = 4;
  const int behind = order.side * (touch(row, order.side) - order.price);
  const Real distance = log_one_plus(ratio(magnitude(behind), tick)), usual = log_one_plus(SPREADS_AT_ONE * ratio(max(row.ask - row.bid, tick), tick));
  const Top top = top_of(market, row.book);
  const Real ahead = order.queue_ahead, at_touch = max((Real(top.bid.size) + Real(top.ask.size)) / 2, Real(1));
  return {sign(behind) * ratio(distance, usual), ratio(ahead, ahead + at_touch)};
}

DEVICE Standing plain_standing(const Row& row, const Order& order, int tick) {
  constexpr Real MOST_TICKS_SHOWN = 4, MOST_AHEAD_SHOWN = 100000, LOG_AHEAD_SCALE = 5;
  const int behind = order.side * (touch(row, order.side) - order.price);
  return {max(-1.f, min(ratio(behind, MOST_TICKS_SHOWN * tick), 1.f)), ratio(log_one_plus(min(Real(order.queue_ahead), +MOST_AHEAD_SHOWN)), LOG_AHEAD_SCALE)};
}

template <class Sent, class Observation>
DEVICE void observe_account(InputLayout layout, const MarketData& market, const SimParams& params, const Account& account, const Sent& sent,
                            const Row& row, Observation observation) {
  const int max_position = account.parent.lots ? account.parent.lots : params.mandate.max_position;
  const int steps = steps_of(params, account.parent), step = account.parent.lots ? min(account.step, steps) : account.step;
  int at = layout.market;
  if (layout.has_adapter && sent.shape.legs == 1) {
    observation[at++] = account.carried;
    observation[at++] = ratio(account.orders[0].lots, max_position);
  }
  observation[at++] = ratio(params.mandate.reduces_only ? magnitude(account.position) : account.position, max_position);
  observation[at++] = ratio(step, steps);
  observation[at++] = ratio(account.side * lots_in_flight(params, account, sent), max_position);
  UNROLLED
  for (int leg = 0; leg < sent.shape.legs; ++leg) {
    if (leg >= layout.orders) break;
    const Order& order = account.orders[leg];
    const int tick = price_step_at(market, params, account.parent, row, touch(row, order.side)) * params.units_a_tick;
    const Standing standing = layout.scales_orders ? scaled_standing(market, row, order, tick) : plain_standing(row, order, tick);
    observation[at++] = account.side * order.side;
    observation[at++] = standing.distance;
    observation[at++] = standing.queue;
  }
  if (layout.has_side) observation[at++] = account.side;
  if (layout.has_countdown) observation[at++] = ratio(32, 16 + steps - step);
  if (layout.has_parent) observe_parent(market, params, account, row, step, at, observation);
}

template <class Sent>
DEVICE void observe(InputLayout layout, const MarketData& market, const SimParams& params, const Account& account, const Sent& sent,
                    float* observation) {
  const long long row = account.start + account.step;
  for (int input = 0; input < layout.market; ++input)
    observation[input] = market_input(params, account.side, input, market.features[row * layout.market + input]);
  observe_account(layout, market, params, account, sent, market.rows[row], observation);
}
