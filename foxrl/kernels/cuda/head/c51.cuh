// Reference: values and quantile in plugins/head/c51.py.
// An action's logits never leave the registers. The layer's outputs are slots, in an order that gives each lane of
// a quad a run of neighbouring atoms.
#pragma once
#include "dense.cuh"

template <int IN, int ACTIONS, int ATOMS>
struct C51 {
  static constexpr int RUN = ceil_div(ATOMS, 4), BLOCKS = ceil_div(RUN, 2), SLOTS = BLOCK * BLOCKS;
  using Layer = Dense<IN, SLOTS>;
  static constexpr int WEIGHTS = ACTIONS * Layer::WEIGHTS;
  static constexpr int TASKS = ACTIONS * BANDS;

  struct Settings { float lowest, gap, action_gap, mean_weight, knee; };
  static DEVICE const Settings& settings(const float* weights) { return *reinterpret_cast<const Settings*>(weights + WEIGHTS); }

  // One row's distribution for one action, spread over a quad.
  struct Returns {
    float cumulative[RUN];  // of this lane's atoms, and not normalised
    float before, total, mean, lowest, gap;
    bool leads = in_quad() == 0;

    DEVICE Returns(const float (&sums)[BLOCKS][4], int half, float lowest, float gap) : lowest(lowest), gap(gap) {
      float (&logits)[RUN] = cumulative;
      float top = -INFINITY, mass = 0, moment = 0;
#pragma unroll
      for (int j = 0; j < RUN; ++j) {
        logits[j] = 3 * RUN + j < ATOMS || in_quad() * RUN + j < ATOMS ? sums[j / 2][2 * half + j % 2] : -INFINITY;
        top = fmaxf(top, logits[j]);
      }
      top = max_of_lanes<1, 4>(top) * LOG2_E;
#pragma unroll
      for (int j = 0; j < RUN; ++j) {
        const float own = fast_exp2(logits[j] * LOG2_E - top);
        moment += own * j;
        cumulative[j] = mass += own;
      }
      const float through = running_sum<4>(mass);
      before = through - mass, total = __shfl_sync(ALL_LANES, through, lane() | 3);
      moment += mass * (in_quad() * RUN - (ATOMS - 1) / 2);  // about the middle, where float32 is finest
      mean = (lowest + gap * ((ATOMS - 1) / 2)) + gap * sum_of_lanes<1, 4>(moment) * fast_reciprocal(total);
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
    const float lowest = settings(weights).lowest, gap = settings(weights).gap;
#pragma unroll 1
    for (int task = worker(); task < TASKS; task += WORKERS) {
      const int action = task / BANDS, row = task % BANDS * BAND + 2 * quad();
      float sums[BLOCKS][4];
      Layer::band(weights + action * Layer::WEIGHTS, features, 0, row, sums);
#pragma unroll
      for (int half = 0; half < 2; ++half) visit(action, row + half, Returns(sums, half, lowest, gap));
    }
  }
};
