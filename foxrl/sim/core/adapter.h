// A flow map's point (size, urgency) in [-1, 1]² as a command, and back. docs/flowmap.md describes it.
#pragma once
#include "episode.h"

constexpr int POINT_WIDTH = 2;

// The prices at which the adapter rests, from the most patient. `SimParams.rungs` says which ladder it has.
constexpr int SHORT_LADDER = 2;
constexpr int DESK_LADDER = 9;

DEVICE Command price_on_ladder(int rungs, int rung) {
  constexpr Command AHEAD = 1 << TICKS_BIT, LEVEL = 1 << DEPTH_BIT, QUARTER = 25 << PERCENT_BIT;
  if (rungs == SHORT_LADDER) return rung ? 0 : LEVEL;
  // A tick ahead of the third level and of the second; the touch; one and two ticks ahead; quarters of the spread.
  return rung < 2 ? AHEAD + (2 - rung) * LEVEL : rung < 5 ? (rung - 2) * AHEAD : (rung - 4) * QUARTER;
}

// It is made when the episode is observed, since the exchange may run on before the point is known.
struct Adapter {
  static constexpr double EDGE = 0.8;  // of the size: below minus this a parent order waits, and above it all that is left goes
  static constexpr double SLOWING = 4;
  static constexpr double BEHIND = -0.5, TOUCH = 0.5, CROSS = 0.8;  // of the urgency
  static constexpr double SLACK = 1e-4;   // of a lot, so that rounding never moves a whole lot by a step
  static constexpr double MARGIN = 0.25;  // of a cell, on each side, so that a little noise seldom changes the order

  int position;  // with the lots in flight
  int steps_left;
  bool is_working;

  DEVICE Adapter(const SimParams& params, const Account& account, const Row&, int in_flight)
      : position(account.position + in_flight), steps_left(steps_of(params, account.parent) - account.step), is_working(account.orders[0].side != 0) {}

  // It also carries forward the part of a minimum order by which a parent's market orders are ahead.
  DEVICE void commands_for(const SimParams& params, float& carried, const float* point, Command* commands) const {
    *commands = command_for(params, carried, point[0], point[1]);
  }

  DEVICE Command command_for(const SimParams& params, float& carried, double size, double urgency) const {
    const double market_share = params.rungs ? max(0., min((urgency - TOUCH) / (CROSS - TOUCH), 1.)) : 1.;
    const int fewest = HAS_MIN_ORDER ? params.mandate.min_order : 1;
    int at_market, resting, side = 1;
    if (params.mandate.reduces_only) {
      const int left = magnitude(position);
      if (left == 0 || size < -EDGE) return KEEP;
      const double exact = left + product(carried, fewest), wanted = product(exact, share_of_parent(size));
      const double after = exact - product(market_share, wanted);
      const int due = left - min(int(after + SLACK), left);
      at_market = due ? min(max(due, fewest), left) : 0;
      carried = max(after - (left - at_market), 0.) / fewest;
      resting = min(int(ceil(product(1 - market_share, wanted) - SLACK)), left);
    } else {
      const int target = floor(product(size, params.mandate.max_position) + 0.5);
      resting = magnitude(target - position), side = sign(target - position);
      if (resting == 0 || ((2 * resting < params.lots || resting < fewest) && target != 0)) return market_share == 1 && is_working ? CANCEL : KEEP;
      at_market = product(market_share, resting) + 0.5;
    }
    if (at_market > 0) return make_command(MARKET, side, at_market);
    return resting > 0 ? make_command(LIMIT, side, resting) | price_on_ladder(params.rungs, rung_at(params.rungs, urgency)) : KEEP;
  }

  // The lowest urgency of a rung. Above the last is that of a market order.
  static DEVICE double floor_of(int rungs, int rung) {
    return rungs == SHORT_LADDER && rung == 1 ? BEHIND : -1 + product(rung, (1 + TOUCH) / rungs);
  }

  static DEVICE int rung_at(int rungs, double urgency) {
    int rung = 0;
    while (rung + 1 < rungs && urgency >= floor_of(rungs, rung + 1)) ++rung;
    return rung;
  }

  // The one with the command's own terms, or else the first of those whose price is nearest.
  static DEVICE int rung_for(const MarketData& market, const SimParams& params, int rungs, const Parent& parent, const Row& row, int side,
                             Command command) {
    const int wanted = limit_price(market, params, parent, row, side, command);
    int nearest = 0, least = ANY_PRICE;
    for (int rung = 0; rung < rungs; ++rung) {
      const Command price = price_on_ladder(rungs, rung);
      const bool is_same = unsigned(command) >> DEPTH_BIT == price >> DEPTH_BIT;
      const int distance = is_same ? -1 : magnitude(limit_price(market, params, parent, row, side, price) - wanted);
      if (distance < least) nearest = rung, least = distance;
    }
    return nearest;
  }

  // A command that leaves the working order as it is. It lies near the one that placed it, and so is easier to clone than a wait.
  static DEVICE Command repeating(const MarketData& market, const SimParams& params, const Account& account, const Row& row) {
    const Order& order = account.orders[0];
    for (int turn = 0; turn < DESK_LADDER && order.side && !account.orders_in_flight; ++turn) {
      const int rung = (turn + 2) % DESK_LADDER;  // from the touch on, since a deeper level seldom has the same price for long
      const Command command = make_command(LIMIT, 1, order.lots) | price_on_ladder(DESK_LADDER, rung);
      if (limit_price(market, params, account.parent, row, order.side, command) == order.price) return command;
    }
    return KEEP;
  }

  // A point in the cell that sends the command, or in the nearest one. Two numbers in [0, 1] place it there.
  DEVICE void point_for(const MarketData& market, const SimParams& params, const Account& account, const Row& row, const Command* commands,
                        const float* place, float* point) const {
    Command command = *commands;
    const int rungs = max(params.rungs, +SHORT_LADDER);
    const double carried = product(account.carried, params.mandate.min_order);
    if (command == KEEP && rungs == DESK_LADDER) command = repeating(market, params, account, row);
    Terms terms = terms_of(params, account.parent, position, command);
    bool is_at_market = terms.lots && kind_of(command) == MARKET;
    double smallest = -1, largest = -EDGE;
    if (!params.mandate.reduces_only) {
      if (terms.lots > room_for(params.mandate, position, terms.side)) terms.lots = is_at_market = 0;
      else if (terms.lots == 0 && command != KEEP) is_at_market = true;
      const int target = position + terms.side * terms.lots;
      smallest = max((target - 0.5) / params.mandate.max_position, -1.);
      largest = min((target + 0.5) / params.mandate.max_position, 1.);
    } else if (terms.lots) {
      const double exact = magnitude(position) + carried, most = terms.lots + (is_at_market ? carried : 0);
      smallest = size_for((most - 1) / exact);
      largest = terms.lots == magnitude(position) ? 1 : size_for(most / exact);
    }
    const int rung = rung_for(market, params, rungs, account.parent, row, terms.side, terms.lots ? command : KEEP);
    point[0] = inside(smallest, largest, place[0]);
    point[1] = is_at_market ? inside(CROSS, 1, place[1]) : inside(floor_of(rungs, rung), floor_of(rungs, rung + 1), place[1]);
  }

  DEVICE double share_of_parent(double size) const {
    return min(1., pow(size <= 0 ? +SLOWING : steps_left, size <= 0 ? size : size / EDGE) / steps_left);
  }

  // The inverse of `share_of_parent`.
  DEVICE double size_for(double share) const {
    const double pace = max(share * steps_left, pow(SLOWING, -EDGE));
    return pace <= 1 ? log(pace) / log(SLOWING) : EDGE * log(pace) / log(double(steps_left));
  }

  static DEVICE double inside(double low, double high, double place) {
    return low + (high - low) * (MARGIN + (1 - 2 * MARGIN) * place);
  }
};
