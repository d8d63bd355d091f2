// Whose orders a level lost, which level-2 data does not say.
#pragma once
#include "portable.h"

// A model is one of these, or else the power of the probabilistic one.
constexpr int PESSIMISTIC = 0;
constexpr int OPTIMISTIC = -1;

struct Queue {
  // The lots ahead of us once a level's size, less what has traded, has gone from `before` to `after`.
  static DEVICE double on_depth(double ahead, int before, int after, int model) {
    const int cancelled = before - after;
    if (model != PESSIMISTIC && cancelled > 0 && ahead > 0) {
      double from_ahead = cancelled;
      if (model != OPTIMISTIC) {
        const double behind = max(before - ahead, 0.0);
        double weight_ahead = 1, weight_behind = 1;
        NO_UNROLL
        for (int i = 0; i < model; ++i)  // pow() rounds differently on a GPU
          weight_ahead = product(weight_ahead, ahead), weight_behind = product(weight_behind, behind);
        if (weight_behind > 0)
          from_ahead = max(product(cancelled, weight_ahead / (weight_ahead + weight_behind)), cancelled - behind);
      }
      ahead = max(ahead - from_ahead, 0.0);
    }
    return ahead < after ? ahead : after;
  }
};
