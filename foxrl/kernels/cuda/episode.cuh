// One step of a trading episode. Reference: sim/episode.py. Accounts and rewards match it exactly, and
// observations to float rounding.
#pragma once
#include "exchange.cuh"

DEVICE int row_book(const Tape& tape, int row) { return tape.events[tape.row_event[row]].book; }

DEVICE int lots_in_flight(const Control& control, const Account& account, const signed char* sent) {
  int position = account.position;
#pragma unroll 1
  for (int step = account.arrived; step < account.step; ++step) {
    const int order = sent[step];
    if (order == WAIT || order_level(order) != AT_MARKET) continue;
    const int wanted = order_side(order) ? position + order_side(order) * control.lots : 0;
    if (abs(wanted) <= control.max_position) position = wanted;
  }
  return position - account.position;
}

template <int MARKET_INPUTS, int INPUTS, class Observation>
DEVICE void observe(const Tape& tape, const Control& control, const Account& account, const signed char* sent,
                    Observation observation) {
  const int row = account.start + account.step;
  float features[MARKET_INPUTS];  // all loads before any store, so that they overlap
#pragma unroll
  for (int i = 0; i < MARKET_INPUTS; ++i) features[i] = tape.features[1LL * row * MARKET_INPUTS + i];
#pragma unroll
  for (int i = 0; i < MARKET_INPUTS; ++i) observation[i] = features[i];
  const Observation own = observation + MARKET_INPUTS;
  own[0] = float(account.position) / control.max_position;
  own[1] = float(account.step) / control.horizon;
  own[2] = float(lots_in_flight(control, account, sent)) / control.max_position;
  if constexpr (INPUTS > MARKET_INPUTS + 3) {
    const int side = account.working_side;
    const int behind = side * (touch(tape, row_book(tape, row), side) - account.working_price);
    own[3] = side;
    own[4] = max(-4, min(behind, 4)) / 4.f;
    own[5] = log1pf(min(account.ahead, 100000)) / 5;
  }
}

DEVICE int gate(const Tape& tape, const Control& control, const Account& account, int order) {
  const int side = order_side(order);
  const bool lowers_risk = side == 0 || abs(account.position + side * control.lots) < abs(account.position);
  const bool confident = tape.confidence[account.start + account.step] >= control.threshold;
  return confident || lowers_risk ? order : WAIT;
}

template <class Fill>
DEVICE float advance(const Tape& tape, const Control& control, Account& account, signed char* sent, int order) {
  sent[account.step] = gate(tape, control, account, order);
  account.step += 1;
  const int row = account.start + account.step;
  const long long lots_before = account.lots_traded;
  const bool closing = account.step == control.horizon;
  const int now = closing ? tape.row_arrival[row] : tape.row_event[row];
  for (; account.arrived < account.step; ++account.arrived) {
    const int sent_at = account.start + account.arrived;
    if (tape.row_arrival[sent_at] >= now && !closing) break;
    run_until<Fill>(tape, account, tape.row_arrival[sent_at]);
    submit(tape, control, account, sent[account.arrived], row_book(tape, sent_at));
  }
  run_until<Fill>(tape, account, now);
  if (closing) force_close(tape, control, account);

  const int book = row_book(tape, row);
  const long long mid_half_ticks = touch(tape, book, 1) + touch(tape, book, -1);
  const long long marked = 2 * account.cash + account.position * mid_half_ticks;
  const long long gain = marked - account.marked_half_ticks;
  account.marked_half_ticks = marked;
  const double lots = account.lots_traded - lots_before;
#ifdef __CUDACC__
  // Never fused, so that it rounds as the reference does.
  return __dmul_rn(gain, control.half_unit_ticks) - __dmul_rn(control.fee_ticks, lots);
#else
  return gain * control.half_unit_ticks - control.fee_ticks * lots;
#endif
}

// The episodes of one launch. Each array has a row for each episode, and all but the first a column for each step.
struct Batch {
  Account* accounts;
  signed char* sent;
  unsigned char* actions;
  float* rewards;
  float* observations;  // null unless they are to be recorded
  long long episodes;
};
