// Where an episode meets a real exchange: what to tell the gateway, and the account that it reports.
#pragma once
#include "episode.h"
#include "queue.h"

struct Instruction {
  int kind;  // of a command
  int side, lots;
  int price;  // of a limit order, or the worst that another may pay
};

// Changes the exchange's account as the action from this row will, if its market orders fill and its limit orders rest.
template <class Exchange>
DEVICE void intend(const Exchange& exchange, const Command* action, const Row& row, Instruction* instructions) {
  Account& account = exchange.account;
  bool makes_order[MOST_SLOTS], has_acted = false;
  account.arrived += 1;
  for (int slot = 0; slot < exchange.shape.slots; ++slot) {
    const auto [side, lots] = exchange.allowed_terms(action[slot]);
    const bool is_dropped = action[slot] == KEEP || (lots > 0 && lots > room_for(exchange.params.mandate, account.position, side));
    instructions[slot] = is_dropped ? Instruction{}
                         : lots     ? Instruction{kind_of(action[slot]), side, lots, exchange.price_of(action[slot], row, side)}
                                    : Instruction{CANCEL, 0, 0, 0};
    makes_order[slot] = !is_dropped && exchange.make_way(account.orders[slot], action[slot], row, has_acted);
  }
  for (int slot = 0; slot < exchange.shape.slots; ++slot) {
    if (!makes_order[slot]) continue;
    auto& [kind, side, lots, price] = instructions[slot];
    lots = exchange.lots_beside_others(exchange.allowed_terms(action[slot]), kind == LIMIT, price);
    if (lots == 0) instructions[slot] = {CANCEL, 0, 0, 0};
    else if (kind == MARKET) account.position += side * lots;
    else account.orders[slot] = {0, 0, side, price, lots, 0, 0, 0, 0};
  }
}

// What the gate and the exchange will make of an action, after those that are in flight. There is one for each slot.
template <class Sent>
DEVICE void preview(const MarketData& market, const SimParams& params, Account account, const Sent& sent, const Command* action,
                    Instruction* instructions) {
  const Exchange<Queue, Shape> exchange{market, params, account, nullptr, sent.shape};
  const Row* const rows = market.rows + account.start;
  const bool goes_out = passes_gate(params, account.parent, account.position, rows[account.step].confidence, action, sent.shape.slots);
  for (int step = account.arrived; step <= account.step; ++step) {
    Command commands[MOST_SLOTS];
    for (int slot = 0; slot < sent.shape.slots; ++slot)
      commands[slot] = step < account.step ? sent.at(account.step, step, slot) : goes_out ? action[slot] : KEEP;
    intend(exchange, commands, rows[step], instructions);
  }
}

// Lots are positive when bought.
struct RealAccount {
  double queue_ahead[MOST_SLOTS];
  int working_lots[MOST_SLOTS], working_price[MOST_SLOTS];
  int position, lots_in_flight;
};

// Moves to a step, with the real account in place of the simulated one. Lots in flight become the last step's order,
// and new fills shift the price as of now.
template <class Sent>
DEVICE void adopt(const MarketData& market, const SimParams& params, Account& account, Sent& sent, const RealAccount& real, int step) {
  const int bought = real.position - account.position;
  Burst{}.add(params, account.shift, market.row_ns[account.start + step], sign(bought), magnitude(bought), 0);
  account.step = step, account.event = market.rows[account.start + step].event, account.position = real.position;
  account.orders_in_flight = step > 0 && real.lots_in_flight != 0;
  account.arrived = step - account.orders_in_flight;
  const Command in_flight = make_command(MARKET, sign(real.lots_in_flight), magnitude(real.lots_in_flight));
  for (int slot = 0; slot < sent.shape.slots; ++slot) {
    const int lots = real.working_lots[slot], level_size = int(min(real.queue_ahead[slot], double(UNKNOWN_SIZE)));
    const Order working{real.queue_ahead[slot], 0, sign(lots), real.working_price[slot], magnitude(lots), level_size, 0, 0, 0};
    account.orders[slot] = lots ? working : Order{};
    if (account.orders_in_flight) sent.add(step - 1, slot, slot ? KEEP : in_flight);
  }
}
