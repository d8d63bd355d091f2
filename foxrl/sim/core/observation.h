// What a policy sees: the market's inputs, and then its account's. sim/inputs.py names them, in the same order.
#pragma once
#include "episode.h"

struct InputLayout {
  int market;  // how many
  int has_adapter;
  int orders;  // slots whose working orders are shown
  int has_side;
  int has_countdown;
};

// A seller sees the market as a buyer would.
DEVICE float market_input(const SimParams& params, int side, int input, float feature) {
  return side < 0 && params.mirrored[input >> 5] >> (input & 31) & 1 ? -feature : feature;
}

template <class Sent, class Observation>
DEVICE void observe_account(InputLayout layout, const SimParams& params, const Account& account, const Sent& sent, const Row& row,
                            Observation observation) {
  constexpr Real MOST_TICKS_SHOWN = 4, MOST_AHEAD_SHOWN = 100000, LOG_AHEAD_SCALE = 5;
  const int max_position = params.mandate.max_position;
  int at = layout.market;
  if (layout.has_adapter) {
    observation[at++] = account.carried;
    observation[at++] = ratio(account.orders[0].lots, max_position);
  }
  observation[at++] = ratio(params.mandate.reduces_only ? magnitude(account.position) : account.position, max_position);
  observation[at++] = ratio(account.step, params.horizon);
  observation[at++] = ratio(account.side * lots_in_flight(params, account, sent), max_position);
  UNROLLED
  for (int slot = 0; slot < sent.shape.slots; ++slot) {
    if (slot >= layout.orders) break;
    const Order& order = account.orders[slot];
    const int side = order.side, behind_touch = side * (touch(row, side) - order.price);
    observation[at++] = account.side * side;
    observation[at++] = max(-1.f, min(ratio(behind_touch, MOST_TICKS_SHOWN * params.units_a_tick), 1.f));
    observation[at++] = ratio(log_one_plus(min(Real(order.queue_ahead), +MOST_AHEAD_SHOWN)), LOG_AHEAD_SCALE);
  }
  if (layout.has_side) observation[at++] = account.side;
  if (layout.has_countdown) observation[at] = ratio(32, 16 + params.horizon - account.step);  // reference: sim/inputs.py
}

template <class Sent>
DEVICE void observe(InputLayout layout, const MarketData& market, const SimParams& params, const Account& account, const Sent& sent,
                    float* observation) {
  const long long row = account.start + account.step;
  for (int input = 0; input < layout.market; ++input)
    observation[input] = market_input(params, account.side, input, market.features[row * layout.market + input]);
  observe_account(layout, params, account, sent, market.rows[row], observation);
}
