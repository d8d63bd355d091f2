// What an action can send to the exchange: a code in the low bits of an integer, and its lots above them.
// Zero lots mean the task's own size.
#pragma once
#include "params.h"

// The numbers are public. Only the adapter sends CANCEL.
enum OrderCode { WAIT, BUY, BUY_AT_BEST, BUY_AT_SECOND, SELL, SELL_AT_BEST, SELL_AT_SECOND, FLATTEN, FLATTEN_AT_BEST, CANCEL };

constexpr int ORDER_BITS = 4;
constexpr int AT_MARKET = -1;  // in place of a depth

DEVICE int sized(int code, int lots) { return lots << ORDER_BITS | code; }
DEVICE int code_of(int order) { return order & ((1 << ORDER_BITS) - 1); }

// Zero where the side follows from the position.
DEVICE int order_side(int order) {
  const int code = code_of(order);
  return code == WAIT || code >= FLATTEN ? 0 : code < SELL ? 1 : -1;
}

// The codes come in threes: at market, at the touch, and one level behind it.
DEVICE int order_depth(int order) { return code_of(order) == WAIT ? AT_MARKET : (code_of(order) - BUY) % 3 + AT_MARKET; }

struct Terms { int side, lots; };

// Of an order that meets this position. One without lots cancels.
DEVICE Terms order_terms(const SimParams& params, int position, int order) {
  if (code_of(order) == CANCEL) return {0, 0};
  if (order_side(order) == 0) return {-sign(position), magnitude(position)};
  const int lots = order >> ORDER_BITS ? order >> ORDER_BITS : params.lots;
  if (params.is_execution) return {-sign(position), min(lots, magnitude(position))};
  return {order_side(order), lots};
}

// An episode's orders, by step. One byte holds a code without a size.
// On a GPU a store does not stay in the cache, so the latest orders are also kept in a register.
template <class Stored>
struct SentOrders {
  static constexpr int BITS = sizeof(Stored) == 1 ? ORDER_BITS : 32, MOST_KEPT = 64 / BITS;
  Stored* all;
  unsigned long long latest = 0;
  int newest = -1, kept = 0;

  DEVICE void add(int step, int order) {
    all[newest = step] = order;
    latest = latest << BITS | unsigned(order), kept = min(kept + 1, +MOST_KEPT);
  }
  DEVICE int operator[](int step) const {
    const unsigned back = newest - step;
    return int((back < unsigned(kept) ? latest >> BITS * back : all[step]) & ((1ull << BITS) - 1));
  }
};
