// How an episode opens, and one step of it.
// A parent order to buy is a short position that must be closed, so both tasks share every rule.
#pragma once
#include "exchange.h"

// Only the event and the touch of its first row are read. With no side, parent orders buy and sell by turns.
DEVICE Account open_episode(const SimParams& params, int episode, int start, const Row& row, int side = 0) {
  Account account{};
  account.episode = episode, account.start = start, account.event = row.event;
  account.side = !params.is_execution ? 1 : side ? side : 1 - 2 * (episode % 2);
  account.position = -params.is_execution * account.side * params.max_position;
  account.marked_half_ticks = 1LL * account.position * (row.bid + row.ask);
  return account;
}

// What the market orders that are still on their way will add to the position, if they fill.
template <class Sent>
DEVICE int lots_in_flight(const SimParams& params, const Account& account, const Sent& sent) {
  int position = account.position;
  NO_UNROLL
  for (int step = account.arrived; step < account.step; ++step) {
    const int order = sent[step];
    if (order == WAIT || order_depth(order) != AT_MARKET) continue;
    const Terms terms = order_terms(params, position, order);
    if (is_accepted(params, position, terms)) position += terms.side * terms.lots;
  }
  return position - account.position;
}

// Without confidence in the alpha, only orders that lower risk go out. An export has this rule in its own graph.
DEVICE int gate(const SimParams& params, int position, float confidence, int order) {
  const auto [side, lots] = order_terms(params, position, order);
  const bool lowers_risk = lots == 0 || magnitude(position + side * lots) < magnitude(position);
  const bool confident = confidence >= params.threshold;
  return confident || lowers_risk ? order : WAIT;
}

// From the row `from` to the next, `to`. It is made when the episode has been observed.
template <class Exchange, class Sent>
struct Step {
  const Exchange exchange;
  Sent& sent;
  const Row &from, &to;
  const SimParams& params = exchange.params;
  Account& account = exchange.account;
  const int position_seen = account.position;
  const long long lots_before = account.lots_traded;
  const bool closing = account.step + 1 == params.horizon && !params.stays_open;
  const int now = closing ? to.arrival : to.event;
  // An order that meets the next row's own book does so after that row's decision.
  const int arrives_before = now + closing;

  // Optional. What happens before this step's order can arrive does not depend on it.
  DEVICE void begin() const { deliver_orders(account.step, min(from.arrival, now)); }

  // Sends the order, moves to the next row and returns the reward.
  DEVICE float finish(int order) const {
    order = gate(params, position_seen, from.confidence, order);
    sent.add(account.step, order);
    account.orders_in_flight += order != WAIT;
    account.length += !params.is_execution || position_seen != 0;
    account.step += 1;
    deliver_orders(account.step - 1, now);
    if (params.drawn_lots && account.working_side) exchange.draw_fill(account.start + account.step - 1, from);
    if (closing) exchange.force_close();

    const long long marked = 2 * account.cash + 1LL * account.position * (to.bid + to.ask);
    const long long gain = marked - account.marked_half_ticks;
    account.marked_half_ticks = marked;
    return product(gain, params.half_unit_ticks) - product(params.fee_ticks, account.lots_traded - lots_before);
  }

  // Runs the market up to each order that arrives, and then up to `last_event`. `from` is the row of `this_step`.
  DEVICE void deliver_orders(int this_step, int last_event) const {
    NO_UNROLL
    for (;;) {
      Row seen = from;
      if (account.arrived < this_step) seen = exchange.market.rows[account.start + account.arrived];
      const bool arrives = account.arrived < account.step && seen.arrival < arrives_before;
      exchange.run_until(arrives ? seen.arrival : last_event);
      if (!arrives) break;
      account.arrived += 1;
      exchange.submit(sent[account.arrived - 1], seen);
    }
  }
};
