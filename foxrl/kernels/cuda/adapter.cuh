// A point (size, urgency) as an order. Reference: order_for in sim/adapter.py, matched but for the rounding of pow.
#pragma once
#include "episode.cuh"

// It is made when the episode is observed, since the exchange may run on before the point is known.
struct Adapter {
  static constexpr double EDGE = 0.8, SLOWING = 4, BEHIND = -0.5, TOUCH = 0.5, MARKET = 0.8, SLACK = 1e-4;
  static constexpr int BUY = 1, BUY_AT_BEST = 2, TO_SELL = 3;
  int position, steps_left;  // the position counts the lots in flight
  bool is_working;

  DEVICE int order_for(const Control& control, float& carried, double size, double urgency) const {
    const double market_share = control.rests ? max(0., min((urgency - TOUCH) / (MARKET - TOUCH), 1.)) : 1.;
    int at_market, resting, to_side = 0;
    if (control.executes) {
      const int left = abs(position);
      if (left == 0 || size < -EDGE) return WAIT;
      const double exact = left + double(carried), pace = pow(size <= 0 ? SLOWING : steps_left, size <= 0 ? size : size / EDGE);
      const double wanted = product(exact, min(1., pace / steps_left)), after = exact - product(market_share, wanted);
      const int whole = min(int(after + SLACK), left);
      carried = max(after - whole, 0.);
      at_market = left - whole;
      resting = min(int(ceil(product(1 - market_share, wanted) - SLACK)), left);
    } else {
      const int target = floor(product(size, control.max_position) + 0.5);
      resting = abs(target - position), to_side = TO_SELL * (target < position);
      if (resting == 0 || (2 * resting < control.lots && target != 0)) return market_share == 1 && is_working ? CANCEL : WAIT;
      at_market = product(market_share, resting) + 0.5;
    }
    if (at_market > 0) return at_market << ORDER_BITS | BUY + to_side;
    return resting > 0 ? resting << ORDER_BITS | BUY_AT_BEST + (urgency < BEHIND) + to_side : WAIT;
  }
};
