// Reference: plugins/head/quantile.py. A value may differ from that of torch by the same amount for all actions.
#pragma once
#include "head/per_action.cuh"

template <int IN, int ACTIONS, int QUANTILES>
struct Quantile : PerAction<IN, ACTIONS, QUANTILES> {
  static constexpr int RUN = Quantile::PerAction::RUN;

  struct Settings { float action_gap, mean_weight, cvar, kappa; };
  static DEVICE const Settings& settings(const float* weights) { return *reinterpret_cast<const Settings*>(weights + Quantile::WEIGHTS); }

  // One row's quantiles for one action, spread over a quad.
  struct Returns {
    const float (&run)[RUN];
    float mean, value;
    bool leads = in_quad() == 0;

    DEVICE float quantile(float level) const {
      const int wanted = min(int(level * QUANTILES), QUANTILES - 1) - in_quad() * RUN;
      float own = 0;
#pragma unroll
      for (int j = 0; j < RUN; ++j) own = j == wanted ? run[j] : own;
      return sum_of_lanes<1, 4>(own);
    }
  };

  template <class Visit>
  static DEVICE void each_action(const float* weights, Tile features, Visit visit) {
    const Settings own = settings(weights);
    Quantile::each_run(weights, features, 0, [&](int action, int row, const float (&run)[RUN]) {
      float sum = 0, tail = 0;
#pragma unroll
      for (int j = 0; j < RUN; ++j) sum += run[j], tail += clamp(own.cvar * QUANTILES - (in_quad() * RUN + j), 0, 1) * run[j];
      const float mean = sum_of_lanes<1, 4>(sum) * (1.f / QUANTILES);
      const float value = own.cvar < 1 ? sum_of_lanes<1, 4>(tail) / (own.cvar * QUANTILES) - own.action_gap * mean : mean;
      visit(action, row, Returns{run, mean, value});
    });
  }
};
