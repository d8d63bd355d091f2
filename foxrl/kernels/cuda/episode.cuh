// One step of an episode. Reference: sim/episode.py. Accounts and rewards match it exactly, and
// observations to float rounding.
#pragma once
#include "exchange.cuh"

constexpr int MOST_MIRRORED = 16, ADAPTER_INPUTS = 2 * CONTINUOUS;

#if FOXRL_CONTINUOUS
using Action = float;
using Order = int;
#else
using Action = unsigned char;
using Order = signed char;
#endif

// An episode's orders. A store does not stay in the cache, so the latest are also kept in a register.
struct Sent {
  static constexpr int BITS = CONTINUOUS ? 32 : ORDER_BITS, MOST_KEPT = 64 / BITS;
  Order* all;
  unsigned long long latest = 0;
  int newest = -1, kept = 0;

  DEVICE void add(int step, int order) {
    all[newest = step] = order;
    latest = latest << BITS | order, kept = min(kept + 1, MOST_KEPT);
  }
  DEVICE int operator[](int step) const {
    return unsigned(newest - step) < kept ? int(latest >> BITS * (newest - step) & (1ull << BITS) - 1) : all[step];
  }
};

DEVICE int lots_in_flight(const Control& control, const Account& account, const Sent& sent) {
  int position = account.position;
#pragma unroll 1
  for (int step = account.arrived; step < account.step; ++step) {
    const int order = sent[step];
    if (order == WAIT || order_level(order) != AT_MARKET) continue;
    const auto [side, lots] = order_terms(control, position, order);
    if (abs(position + side * lots) <= control.max_position) position += side * lots;
  }
  return position - account.position;
}

// An observation is the market's inputs, and then the episode's own.
template <int MARKET_INPUTS>
DEVICE bool is_mirrored(const Control& control, int side, int input) {
  const int from_last = MARKET_INPUTS - 1 - input;
  return side < 0 && from_last < MOST_MIRRORED && control.mirrored >> from_last & 1;
}

template <int COUNT, class Inputs>
DEVICE void observe_own(const Control& control, const Account& account, const Sent& sent, const Row& row, Inputs inputs) {
  constexpr int OWN = COUNT - ADAPTER_INPUTS;
  const Inputs own = inputs + ADAPTER_INPUTS;
  const float a_lot = fast_reciprocal(control.max_position);
  if constexpr (CONTINUOUS) inputs[0] = account.carried, inputs[1] = account.working_lots * a_lot;
  own[0] = (control.executes ? abs(account.position) : account.position) * a_lot;
  own[1] = account.step * fast_reciprocal(control.horizon);
  own[2] = account.side * lots_in_flight(control, account, sent) * a_lot;
  if constexpr (OWN >= 6) {
    const int side = account.working_side;
    const int behind = side * (row.touch(side) - account.working_price);
    own[3] = account.side * side;
    own[4] = max(-1.f, min(behind * fast_reciprocal(4.f * control.units_a_tick), 1.f));
    own[5] = __logf(1 + min(float(account.ahead), 100000.f)) * 0.2f;
  }
  if constexpr (OWN % 3) own[OWN - 1] = account.side;
}

DEVICE int gate(const Control& control, int position, float confidence, int order) {
  const auto [side, lots] = order_terms(control, position, order);
  const bool lowers_risk = lots == 0 || abs(position + side * lots) < abs(position);
  const bool confident = confidence >= control.threshold;
  return confident || lowers_risk ? order : WAIT;
}

// Up to each order that arrives, and then up to `now`. `from` is the row of the step `latest`.
template <class Fill, bool RESTS>
DEVICE void run_exchange(const Tape& tape, const Control& control, Account& account, const Sent& sent, const Row& from, int latest,
                         int now, int arrives_before) {
#pragma unroll 1
  for (;;) {
    Row seen = from;
    if (account.arrived < latest) seen = tape.rows[account.start + account.arrived];
    const bool arrives = account.arrived < account.step && seen.arrival < arrives_before;
    run_until<Fill>(tape, control, account, arrives ? seen.arrival : now);
    if (!arrives) break;
    account.arrived += 1;
    submit<RESTS>(tape, control, account, sent[account.arrived - 1], seen);
  }
}

// The reference's `advance`, from the row `from` to the next, `to`. It is made when the episode has been observed.
template <class Fill, bool RESTS = true>
struct Step {
  const Tape& tape;
  const Control& control;
  Account& account;
  Sent& sent;
  const Row &from, &to;
  const int position_seen = account.position;
  const long long lots_before = account.lots_traded;
  const bool closing = account.step + 1 == control.horizon;
  const int now = closing ? to.arrival : to.event, arrives_before = now + closing;

  // Optional. What happens before this step's order can arrive does not depend on it.
  DEVICE void begin() const {
    run_exchange<Fill, RESTS>(tape, control, account, sent, from, account.step, min(from.arrival, now), arrives_before);
  }

  DEVICE float finish(int order) const {
    order = gate(control, position_seen, from.confidence, order);
    sent.add(account.step, order);
    account.travelling += order != WAIT;
    account.length += !control.executes || position_seen != 0;
    account.step += 1;
    run_exchange<Fill, RESTS>(tape, control, account, sent, from, account.step - 1, now, arrives_before);
    if (control.drawn_lots && account.working_side) draw_fill(tape, control, account, account.start + account.step - 1, from.book);
    if (closing) force_close(tape, control, account);

    const long long marked = 2 * account.cash + 1LL * account.position * (to.bid + to.ask);
    const long long gain = marked - account.marked_half_ticks;
    account.marked_half_ticks = marked;
    return product(gain, control.half_unit_ticks) - product(control.fee_ticks, account.lots_traded - lots_before);
  }
};

// The episodes of one launch, for each member of a population. All arrays but the first have a column for each step.
// The last three have `slots` rows a member, so that they can be a replay.
struct Batch {
  Account* accounts;
  Order* sent;
  Action* actions;
  float* rewards;
  float* observations;  // null unless they are to be recorded
  long long episodes, slots;

  DEVICE long long slot(int member, const Control& control, int episode) const {
    return member * slots + (control.first_slot + episode) % int(slots);
  }
};
