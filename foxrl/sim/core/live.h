// Where an episode meets a real exchange: what to tell the gateway, and the account that the gateway reports.
#pragma once
#include "episode.h"

enum class Instruct { WAIT, CANCEL, MARKET, LIMIT };

struct Instruction {
  int kind;  // an Instruct
  int side, lots;
  int price;  // of a limit order
};

// What the exchange will make of an order, if those in flight fill.
template <class Sent>
DEVICE Instruction preview(const MarketData& market, const SimParams& params, const Account& account, const Sent& sent, int order) {
  const int position = account.position + lots_in_flight(params, account, sent);
  const Terms terms = order_terms(params, position, order);
  if (order == WAIT || !is_accepted(params, position, terms)) return {int(Instruct::WAIT), 0, 0, 0};
  if (terms.lots == 0) return {int(Instruct::CANCEL), 0, 0, 0};
  if (order_depth(order) == AT_MARKET) return {int(Instruct::MARKET), terms.side, terms.lots, 0};
  const int price = limit_price(market, market.rows[account.start + account.step], terms.side, order_depth(order));
  return {int(Instruct::LIMIT), terms.side, terms.lots, price};
}

// Lots are positive when bought.
struct RealAccount {
  double queue_ahead;
  int position, lots_in_flight, working_lots, working_price;
};

// Moves to a step, with the real account in place of the simulated one. Lots in flight become the last step's order.
template <class Sent>
DEVICE void adopt(const MarketData& market, Account& account, Sent& sent, const RealAccount& real, int step) {
  account.step = step, account.event = market.rows[account.start + step].event, account.position = real.position;
  account.working_side = sign(real.working_lots), account.working_lots = magnitude(real.working_lots);
  account.working_price = real.working_price;
  account.queue_ahead = real.working_lots ? real.queue_ahead : 0;
  account.level_size = int(min(account.queue_ahead, double(UNKNOWN_SIZE)));
  account.orders_in_flight = step > 0 && real.lots_in_flight != 0;
  account.arrived = step - account.orders_in_flight;
  if (account.orders_in_flight) sent.add(step - 1, sized(real.lots_in_flight > 0 ? BUY : SELL, magnitude(real.lots_in_flight)));
}
