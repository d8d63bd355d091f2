// Episodes that share a market path, and have come to the same state on it, share their future too.
#pragma once
#include <stddef.h>
#include <string.h>

#include "account.h"
#include "taken.h"

// Clears all that only tells how an episode came to its state. What it earns from here on stays the same.
DEVICE void forget_past(Account& account, Sweep* sweeps) {
  account.marked_half_ticks -= 2 * account.cash;
  account.cash = account.lots_traded = account.length = account.orders_acted = 0;
  int older[MOST_LEGS] = {};
  for (int leg = 0; leg < MOST_LEGS; ++leg)
    for (const Order& other : account.orders) older[leg] += other.side && other.id < account.orders[leg].id;
  for (int leg = 0; leg < MOST_LEGS; ++leg) account.orders[leg].id = account.orders[leg].side ? older[leg] - MOST_LEGS : 0;
  for (int side = 0; side < 2; ++side)
    for (int above = account.sweeps[side] + 1; above <= MOST_SWEEPS; ++above) sweeps[side * MOST_SWEEPS + above % MOST_SWEEPS] = {};
}

// After `forget_past`. An order on its way is in neither account.
DEVICE bool share_future(const Account& one, const Sweep* its_sweeps, const Account& other, const Sweep* other_sweeps) {
  constexpr size_t ORDER_BYTES = offsetof(Order, lost) + sizeof(Order::lost);
  static_assert(sizeof(Order) - ORDER_BYTES < alignof(Order), "all but its padding");
  if (one.orders_in_flight || memcmp(&one, &other, offsetof(Account, orders))) return false;
  for (int leg = 0; leg < MOST_LEGS; ++leg)
    if (memcmp(one.orders + leg, other.orders + leg, ORDER_BYTES)) return false;
  return !memcmp(its_sweeps, other_sweeps, 2 * MOST_SWEEPS * sizeof(Sweep));
}

// Equal for those that share their future.
DEVICE unsigned long long hash_of(const Account& account) {
  const Order& order = account.orders[0];
  const double terms[] = {double(account.episode), double(account.position), double(order.price), double(order.lots), order.queue_ahead, account.shift.ticks};
  unsigned long long hash = 0, bits;
  for (const double term : terms) memcpy(&bits, &term, sizeof bits), hash = (hash ^ bits ^ hash >> 32) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}
