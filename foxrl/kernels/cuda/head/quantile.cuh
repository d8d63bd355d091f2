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
      float picked = 0;
#pragma unroll
      for (int j = 0; j < RUN; ++j) picked = j == wanted ? run[j] : picked;
      return sum_of_lanes<1, 4>(picked);
    }
  };

  template <class Visit>
  static DEVICE void each_action(const float* weights, Tile features, Visit visit) {
    const Settings head_settings = settings(weights);
    Quantile::each_run(weights, features, 0, [&](int action, int row, const float (&run)[RUN]) {
      float sum = 0, tail = 0;
#pragma unroll
      for (int j = 0; j < RUN; ++j) sum += run[j], tail += clamp(head_settings.cvar * QUANTILES - (in_quad() * RUN + j), 0, 1) * run[j];
      const float mean = sum_of_lanes<1, 4>(sum) * (1.f / QUANTILES);
      const float value = head_settings.cvar < 1 ? sum_of_lanes<1, 4>(tail) / (head_settings.cvar * QUANTILES) - head_settings.action_gap * mean : mean;
      visit(action, row, Returns{run, mean, value});
    });
  }
};
