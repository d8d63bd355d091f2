// How an episode opens, and one step of it.
// A parent order to buy is a short position that must be closed, so all tasks share every rule.
#pragma once
#include "exchange.h"

// Only the event and the touch of its first row are read.
DEVICE Account open_episode(int episode, int start, const Row& row, const Parent& parent) {
  Account account{};
  account.episode = episode, account.start = start, account.event = row.event, account.parent = parent;
  account.side = parent.lots ? parent.side : 1, account.position = -parent.side * parent.lots;
  account.marked_half_ticks = 1LL * account.position * (row.bid + row.ask);
  return account;
}

// What the market orders that are still on their way will add to the position, if they fill.
template <class Sent>
DEVICE int lots_in_flight(const SimParams& params, const Account& account, const Sent& sent) {
  int position = account.position;
  NO_UNROLL
  for (int step = account.arrived; step < account.step; ++step) {
    UNROLLED
    for (int leg = 0; leg < sent.shape.legs; ++leg) {
      const Command command = sent.at(account.step, step, leg);
      if (kind_of(command) != MARKET) continue;
      const auto [side, lots] = terms_of(params, account.parent, position, command);
      if (lots <= room_for(params.mandate, position, side)) position += side * lots;
    }
  }
  return position - account.position;
}

// Without confidence in the alpha, an action goes out only if all of it lowers risk. An export has this rule in its own graph.
DEVICE bool passes_gate(const SimParams& params, const Parent& parent, int position, float confidence, const Command* action, int legs) {
  bool lowers_risk = true;
  UNROLLED
  for (int leg = 0; leg < legs; ++leg) {
    const auto [side, lots] = terms_of(params, parent, position, action[leg]);
    lowers_risk &= lots == 0 || magnitude(position + side * lots) < magnitude(position);
  }
  return confidence >= params.threshold || lowers_risk;
}

// The row from which an action is sent, and the top of the book that it meets.
struct Sending {
  Row row;
  Top met;
};

DEVICE Sending sending_from(const MarketData& market, const Row& row) { return {row, top_of(market, row.arrival_book)}; }

// From the row `from` to the next, `to`. It is made when the episode has been observed.
template <class Exchange, class Sent>
struct Step {
  const Exchange exchange;
  Sent& sent;
  const Row &from, &to;
  const SimParams& params = exchange.params;
  Account& account = exchange.account;
  const int position_seen = account.position;
  const bool closing = account.step + 1 == steps_of(params, account.parent) && !params.stays_open;
  const int now = closing ? to.arrival : to.event;
  const int next_mid_half_ticks = to.bid + to.ask;
  const Sending own = sending_from(exchange.market, from);

  // What happens before this step's action can arrive does not depend on it, so a GPU does that while the network thinks.
  DEVICE void begin(bool delivers = false) const {
    exchange.forget_levels_passed(from);
    if (delivers) deliver_actions(account.step, min(from.arrival, now));
  }

  DEVICE LedgerLine play(const Command* action) const { return begin(), finish(action); }

  // Sends the action, which has a command for each leg, and moves to the next row.
  DEVICE LedgerLine finish(const Command* action) const {
    const bool is_over = account.parent.lots && account.step >= account.parent.steps;
    const bool goes_out = !is_over && passes_gate(params, account.parent, position_seen, own.row.confidence, action, sent.shape.legs);
    bool is_sent = false;
    UNROLLED
    for (int leg = 0; leg < sent.shape.legs; ++leg) {
      sent.add(account.step, leg, goes_out ? action[leg] : KEEP);
      is_sent |= goes_out && action[leg] != KEEP;
    }
    account.orders_in_flight += is_sent;
    account.length += !params.mandate.ends_when_flat || position_seen != 0;
    account.step += 1;
    deliver_actions(account.step - 1, now);
    if (exchange.shape.draws_fills && exchange.is_any_working()) exchange.draw_fills(account.start + account.step - 1, from);
    if (closing) exchange.force_close();
    return close_ledger_line();
  }

  // The mid is the replayed one, so that nobody earns by pushing their own mark.
  DEVICE LedgerLine close_ledger_line() const {
    const long long marked = 2 * account.cash + 1LL * account.position * next_mid_half_ticks;
    const double ticks = product(marked - account.marked_half_ticks, params.unit_ticks / 2) - account.charges_ticks;
    const LedgerLine line{float(product(ticks, params.result_scale)), account.position, account.maker_lots, account.taker_lots, account.messages};
    account.marked_half_ticks = marked, account.lots_traded += 0LL + line.maker_lots + line.taker_lots;
    account.charges_ticks = account.maker_lots = account.taker_lots = account.messages = 0;
    return line;
  }

  // Runs the market up to each action that arrives in `this_step`, and then up to `last_event`.
  DEVICE void deliver_actions(int this_step, int last_event) const {
    NO_UNROLL
    for (;;) {
      const int step = account.arrived;
      const Row seen = sending_at(step, this_step).row;
      const bool arrives = step < account.step && (closing || step + seen.rows_in_flight <= this_step);
      exchange.run_until(arrives ? seen.arrival : last_event);
      if (!arrives) break;
      account.arrived += 1;
      const Sending sending = sending_at(step, this_step);
      exchange.submit([&](int leg) { return sent.at(account.step, step, leg); }, sending.row, sending.met);
    }
  }

  // Without limit orders, a GPU has the registers to load this step's own while the network thinks.
  DEVICE Sending sending_at(int step, int this_step) const {
    Sending sending = own;
    if (exchange.shape.has_limit_orders || step < this_step) sending = sending_from(exchange.market, exchange.market.rows[account.start + step]);
    return sending;
  }
};
