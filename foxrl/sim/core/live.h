// Where an episode with one slot meets a real exchange: what to tell the gateway, and the account that it reports.
#pragma once
#include "episode.h"

struct Instruction {
  int kind;  // of a command
  int side, lots;
  int price;  // of a limit order, or the worst that another may pay
};

// What the gate and the exchange will make of a command, if the orders in flight fill.
template <class Sent>
DEVICE Instruction preview(const MarketData& market, const SimParams& params, const Account& account, const Sent& sent, Command command) {
  const Row& row = market.rows[account.start + account.step];
  const int position = account.position + lots_in_flight(params, account, sent);
  const auto [side, wanted] = terms_of(params, account.parent, position, command);
  const int lots = min(wanted, lots_allowed(market, params, account, position, account.start + account.step));
  if (command == KEEP || !passes_gate(params, account.parent, account.position, row.confidence, &command, 1)) return {KEEP, 0, 0, 0};
  if (lots == 0) return {CANCEL, 0, 0, 0};
  if (lots > room_for(params.mandate, position, side)) return {KEEP, 0, 0, 0};
  const bool is_limit = kind_of(command) == LIMIT;
  return {kind_of(command), side, lots, is_limit ? limit_price(market, params, account.parent, row, side, command) : account.parent.worst_price};
}

// Lots are positive when bought.
struct RealAccount {
  double queue_ahead;
  int position, lots_in_flight, working_lots, working_price;
};

// Moves to a step, with the real account in place of the simulated one. Lots in flight become the last step's order,
// and new fills shift the price as of now.
template <class Sent>
DEVICE void adopt(const MarketData& market, const SimParams& params, Account& account, Sent& sent, const RealAccount& real, int step) {
  const int bought = real.position - account.position;
  Burst{}.add(params, account.shift, market.row_ns[account.start + step], sign(bought), magnitude(bought), 0);
  account.step = step, account.event = market.rows[account.start + step].event, account.position = real.position;
  const int level_size = int(min(real.queue_ahead, double(UNKNOWN_SIZE)));
  const Order working{real.queue_ahead, 0, sign(real.working_lots), real.working_price, magnitude(real.working_lots), level_size, 0, 0, 0};
  account.orders[0] = real.working_lots ? working : Order{};
  account.orders_in_flight = step > 0 && real.lots_in_flight != 0;
  account.arrived = step - account.orders_in_flight;
  if (account.orders_in_flight) sent.add(step - 1, 0, make_command(MARKET, sign(real.lots_in_flight), magnitude(real.lots_in_flight)));
}
