// Transient impact (Obizhaeva and Wang 2013): each lot shifts the prices that we meet, and the shift decays.
#pragma once
#include "account.h"

// By products alone, since exp2() rounds differently on a GPU. Its error is below 1e-12.
DEVICE double half_to_the(double power) {
  constexpr int SQUARINGS = 10;
  if (power > 64) return 0;
  const double x = product(power, -0.6931471805599453 / (1 << SQUARINGS));
  double value = 1 + product(x, 1 + product(x, 1. / 2 + product(x, 1. / 6 + product(x, 1. / 24))));
  UNROLLED
  for (int i = 0; i < SQUARINGS; ++i) value = product(value, value);
  return value;
}

DEVICE double shift_at(const SimParams& params, const Shift& shift, long long now_ns) {
  return product(shift.ticks, half_to_the(product(double(now_ns - shift.ns), params.half_lives_a_ns)));
}

// The fills that one order gets at one moment. Together their x lots pay the shift so far, and whatever their walk
// beyond the touch lacks of half their own shift.
struct Burst {
  double lots = 0, walk_ticks = 0, topped_up = 0;

  // What this fill adds to that, in ticks. `beyond_touch` is in ticks a lot.
  DEVICE double add(const SimParams& params, Shift& shift, long long now_ns, int side, int more, double beyond_touch) {
    const double per_lot = params.impact_ticks_per_lot, topped_up_before = topped_up;
    if (lots == 0) shift.ticks = shift_at(params, shift, now_ns);
    shift.ns = now_ns;
    const double shift_before = product(side, shift.ticks) - product(per_lot, lots);
    shift.ticks += product(per_lot, side * more);
    lots += more, walk_ticks += product(beyond_touch, more);
    topped_up = max(product(product(per_lot, lots), lots / 2) - walk_ticks, 0.);
    // Selling after a long walk meets a better price. That may pay back what impact has cost, and no more.
    const double paid_before = max(shift.total_ticks, 0.);
    shift.total_ticks += product(shift_before, more) + (topped_up - topped_up_before);
    return max(shift.total_ticks, 0.) - paid_before;
  }
};
