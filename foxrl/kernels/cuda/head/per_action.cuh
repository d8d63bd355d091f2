// A layer with COUNT outputs for each action. Reference: ReturnsHead._in_entries in plugins/head/returns.py.
// An action's outputs never leave the registers. They are entries, in an order that gives each lane of a quad a run of
// neighbours.
#pragma once
#include "dense.cuh"

template <int IN, int ACTIONS_, int COUNT_>
struct PerAction {
  static constexpr int ACTIONS = ACTIONS_, COUNT = COUNT_, RUN = ceil_div(COUNT, 4), BLOCKS = ceil_div(RUN, 2), ENTRIES = BLOCK * BLOCKS;
  using Layer = Dense<IN, ENTRIES>;
  static constexpr int WEIGHTS = ACTIONS * Layer::WEIGHTS, TASKS = ACTIONS * BANDS;

  // `visit(action, row, run)` gets this lane's run of outputs, with `beyond` after the last.
  template <class Visit>
  static DEVICE void each_run(const float* weights, Tile features, float beyond, Visit visit) {
#pragma unroll 1
    for (int task = worker() + (LEARNS ? first_band_of_head() * ACTIONS : 0); task < TASKS; task += WORKERS) {
      const int action = task % ACTIONS, row = task / ACTIONS * BAND + 2 * quad();
      float sums[BLOCKS][4];
      Layer::band(weights + action * Layer::WEIGHTS, features, 0, row, sums);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        float run[RUN];
#pragma unroll
        for (int j = 0; j < RUN; ++j) run[j] = 3 * RUN + j < COUNT || in_quad() * RUN + j < COUNT ? sums[j / 2][2 * half + j % 2] : beyond;
        visit(action, row + half, run);
      }
    }
  }
};
