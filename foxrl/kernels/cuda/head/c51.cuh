// Reference: plugins/head/c51.py. A value may differ from that of torch by the same amount for all actions.
#pragma once
#include "head/per_action.cuh"

template <int IN, int ACTIONS, int ATOMS, bool CAUTIOUS>
struct C51 : PerAction<IN, ACTIONS, ATOMS> {
  static constexpr int RUN = C51::PerAction::RUN;

  struct Settings { float action_gap, mean_weight, cvar, lowest, gap, knee; };
  static DEVICE const Settings& settings(const float* weights) { return *reinterpret_cast<const Settings*>(weights + C51::WEIGHTS); }

  // One row's distribution for one action, spread over a quad.
  struct Returns {
    float cumulative[RUN];  // of this lane's atoms, and not normalised
    float before, total, mean, value, lowest, gap;
    bool leads = in_quad() == 0;

    DEVICE Returns(const float (&logits)[RUN], const Settings& settings) : lowest(settings.lowest), gap(settings.gap) {
      float top = -INFINITY, mass = 0, moment = 0;
#pragma unroll
      for (int j = 0; j < RUN; ++j) top = fmaxf(top, logits[j]);
      top = max_of_lanes<1, 4>(top) * LOG2_E;
#pragma unroll
      for (int j = 0; j < RUN; ++j) {
        const float atom_mass = fast_exp2(logits[j] * LOG2_E - top);
        moment += atom_mass * j;
        cumulative[j] = mass += atom_mass;
      }
      const float through = running_sum<4>(mass);
      before = through - mass, total = __shfl_sync(ALL_LANES, through, lane() | 3);
      moment += mass * (in_quad() * RUN - (ATOMS - 1) / 2);  // about the middle, where float32 is finest
      value = mean = (lowest + gap * ((ATOMS - 1) / 2)) + gap * sum_of_lanes<1, 4>(moment) * fast_reciprocal(total);
      if constexpr (CAUTIOUS) {
        float above = 0;  // the mass of the tail that lies above each atom
#pragma unroll
        for (int j = 0; j < RUN; ++j) above += fmaxf(settings.cvar * total - before - cumulative[j], 0);
        value = lowest + gap * sum_of_lanes<1, 4>(above) / (settings.cvar * total) - settings.action_gap * mean;
      }
    }

    DEVICE float quantile(float level) const {
      const float mass = level * total - before;
      float below = 0;
#pragma unroll
      for (int j = 0; j < RUN; ++j) below += cumulative[j] <= mass;
      return lowest + gap * fminf(sum_of_lanes<1, 4>(below), ATOMS - 1);
    }
  };

  template <class Visit>
  static DEVICE void each_action(const float* weights, Tile features, Visit visit) {
    const Settings head_settings = settings(weights);
    C51::each_run(weights, features, -INFINITY, [&](int action, int row, const float (&logits)[RUN]) {
      visit(action, row, Returns(logits, head_settings));
    });
  }
};
