// What a policy sees: the market's inputs, and then its account's. sim/inputs.py names them, in the same order.
#pragma once
#include "episode.h"

constexpr int MOST_MIRRORED = 16;  // of the market's inputs, counted from the last

struct InputLayout {
  int market;  // how many
  int has_adapter, has_working_order, has_side;
};

// A seller sees the market as a buyer would.
DEVICE float market_input(InputLayout layout, const Control& control, int side, int input, float feature) {
  const int from_last = layout.market - 1 - input;
  return side < 0 && from_last < MOST_MIRRORED && control.mirrored >> from_last & 1 ? -feature : feature;
}

template <class Sent, class Observation>
DEVICE void observe_account(InputLayout layout, const Control& control, const Account& account, const Sent& sent, const Row& row,
                            Observation observation) {
  constexpr Real MOST_TICKS_SHOWN = 4, MOST_AHEAD_SHOWN = 100000, LOG_AHEAD_SCALE = 5;
  int at = layout.market;
  if (layout.has_adapter) {
    observation[at++] = account.carried;
    observation[at++] = ratio(account.working_lots, control.max_position);
  }
  observation[at++] = ratio(control.executes ? magnitude(account.position) : account.position, control.max_position);
  observation[at++] = ratio(account.step, control.horizon);
  observation[at++] = ratio(account.side * lots_in_flight(control, account, sent), control.max_position);
  if (layout.has_working_order) {
    const int side = account.working_side, behind_touch = side * (touch(row, side) - account.working_price);
    observation[at++] = account.side * side;
    observation[at++] = max(-1.f, min(ratio(behind_touch, MOST_TICKS_SHOWN * control.units_a_tick), 1.f));
    observation[at++] = ratio(log_one_plus(min(Real(account.ahead), +MOST_AHEAD_SHOWN)), LOG_AHEAD_SCALE);
  }
  if (layout.has_side) observation[at] = account.side;
}

template <class Sent>
DEVICE void observe(InputLayout layout, const Tape& tape, const Control& control, const Account& account, const Sent& sent,
                    float* observation) {
  const long long row = account.start + account.step;
  for (int input = 0; input < layout.market; ++input)
    observation[input] = market_input(layout, control, account.side, input, tape.features[row * layout.market + input]);
  observe_account(layout, control, account, sent, tape.rows[row], observation);
}
