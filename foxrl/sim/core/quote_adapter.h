// A flow map's point in [-1, 1]² as a bid and an ask, and back. docs/flowmap.md describes it.
#pragma once
#include "adapter.h"

// Each of the two numbers is of one side, and its range is cut into equal cells, from the most patient.
struct QuoteAdapter {
  static constexpr int OFF = 0, BEHIND = 1, TOUCH = 2, INSIDE = 3, CLOSE = 4, CELLS = 5;
  static constexpr int SPREADS_BEHIND = 2, MOST_TICKS = 0x7fff;

  int position;  // with the lots in flight
  int spread_ticks;

  DEVICE QuoteAdapter(const SimParams& params, const Account& account, const Row& row, int in_flight)
      : position(account.position + in_flight), spread_ticks((row.ask - row.bid - 1) / params.units_a_tick + 1) {}

  static DEVICE int side_in(int leg) { return 1 - 2 * leg; }

  DEVICE void commands_for(const SimParams&, float&, const float* point, Command* commands) const {
    bool closes = false;
    UNROLLED
    for (int leg = 0; leg < POINT_WIDTH; ++leg) {
      const double place = product(point[leg] + 1., CELLS / 2.);
      commands[leg] = quote_at(side_in(leg), place);
      closes |= place >= CLOSE && side_in(leg) * position < 0;
    }
    if (closes) commands[0] = make_command(MARKET, 0, 0), commands[1] = CANCEL;
  }

  // `place` counts cells. Where a side cannot close, that cell is the innermost price.
  DEVICE Command quote_at(int side, double place) const {
    if (!(place >= BEHIND)) return CANCEL;
    const int ticks_behind = min(int(ceil(product(max(TOUCH - place, 0.), SPREADS_BEHIND * spread_ticks))), +MOST_TICKS);
    const int ticks_inside = min(int(ceil(product(max(place - INSIDE, 0.), most_inside()))), most_inside());
    return make_command(LIMIT, side, 0) | 1 << SHORT_BIT | Command((ticks_inside - ticks_behind) & 0xffff) << TICKS_BIT;
  }

  // Points in the cells that send these commands, or the nearest. Two numbers in [0, 1] place them there.
  DEVICE void point_for(const MarketData& market, const SimParams& params, const Account& account, const Row& row, const Command* commands,
                        const float* within, float* point) const {
    const bool closes = kind_of(commands[0]) == MARKET || kind_of(commands[1]) == MARKET;
    for (int leg = 0; leg < POINT_WIDTH; ++leg) {
      const int side = side_in(leg);
      const Order& working = account.orders[leg];
      const bool is_kept = commands[leg] == KEEP && working.side == side;
      double low = closes && side * position < 0 ? CLOSE : OFF, width = 1;
      if (!closes && (is_kept || kind_of(commands[leg]) == LIMIT)) {
        const int price = is_kept ? working.price : limit_price(market, params, account.parent, row, side, commands[leg]);
        const int ticks = max(-SPREADS_BEHIND * spread_ticks, min(side * (price - touch(row, side)) / params.units_a_tick, most_inside()));
        width = ticks < 0 ? 1. / (SPREADS_BEHIND * spread_ticks) : ticks > 0 ? 1. / most_inside() : 1.;
        low = ticks > 0 ? INSIDE + (ticks - 1) * width : TOUCH + ticks * width;
      }
      point[leg] = Adapter::inside(low, low + width, within[leg]) * 2 / CELLS - 1;
    }
  }

  DEVICE int most_inside() const { return min((spread_ticks - 1) / 2, +MOST_TICKS); }
};
