// Reference: requeue in sim/queues.py, matched exactly.
#pragma once
#include "tile.cuh"

struct Queue {
  static constexpr int PESSIMISTIC = 0, OPTIMISTIC = -1;

  static DEVICE double requeue(double ahead, int before, int after, int model) {
    const int cancelled = before - after;
    if (model != PESSIMISTIC && cancelled > 0 && ahead > 0) {
      double from_ahead = cancelled;
      if (model != OPTIMISTIC) {
        const double behind = max(before - ahead, 0.0);
        double weight_ahead = 1, weight_behind = 1;
#pragma unroll 1
        for (int i = 0; i < model; ++i)
          weight_ahead = product(weight_ahead, ahead), weight_behind = product(weight_behind, behind);
        if (weight_behind > 0)
          from_ahead = max(product(cancelled, weight_ahead / (weight_ahead + weight_behind)), cancelled - behind);
      }
      ahead = max(ahead - from_ahead, 0.0);
    }
    return min(ahead, double(after));
  }
};
