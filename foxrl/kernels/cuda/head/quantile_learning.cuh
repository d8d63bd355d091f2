// Reference: Quantile.loss in plugins/head/quantile.py, and its gradient by autograd.
#pragma once
#include "head/per_action_learning.cuh"
#include "head/quantile.cuh"

template <int IN, int ACTIONS, int QUANTILES>
struct Learning<Quantile<IN, ACTIONS, QUANTILES>> : PickedOutputs<PerAction<IN, ACTIONS, QUANTILES>> {
  using Net = Quantile<IN, ACTIONS, QUANTILES>;
  using Picked = typename Learning::PickedOutputs;
  static constexpr int ENTRIES = Picked::ENTRIES, PER_LANE = Picked::PER_LANE, SCRATCH = 2 * ENTRIES;
  static constexpr float EACH = 1.f / QUANTILES;

  static DEVICE void learn(Outputs online, Outputs target, Tile chooser, Transitions& steps, Gradients gradients, Tile scratch) {
    const Tile taken = scratch, next = taken + ENTRIES;
    const typename Net::Settings settings = Net::settings(online.weights);
    const float steepness = 1 / settings.kappa;
    Picked::store_both(online, target, chooser, steps, taken, next);

    each_row([&](int row, int place) {
      if (!__any_sync(ALL_LANES, steps.action[row] != NO_ACTION)) return;
      const float reward = Picked::reward(target, steps, row, settings.action_gap), discount = steps.discount[row];
      const Column following = next.column(row);
      float estimates[PER_LANE], pulls[PER_LANE] = {}, losses[PER_LANE] = {}, error = 0, loss = 0;
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j) estimates[j] = taken(TEAM * j + place, row);
#pragma unroll 4
      for (int entry = 0; entry < ENTRIES; ++entry) {
        if (!Picked::is_output(entry % TEAM, entry / TEAM)) continue;
        const float wanted = reward + discount * following[entry];
#pragma unroll
        for (int j = 0; j < PER_LANE; ++j) {
          const float miss = wanted - estimates[j], level = (Picked::output(place, j) + 0.5f) * EACH;
          const float weight = miss < 0 ? 1 - level : level, slope = clamp(miss * steepness, -1, 1);
          pulls[j] += weight * slope;
          losses[j] += weight * slope * (miss - settings.kappa / 2 * slope);
        }
      }
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j)
        if (Picked::is_output(place, j)) loss += losses[j], error += estimates[j] - reward - discount * following[TEAM * j + place];
      error = sum_of_team(error) * EACH, loss = sum_of_team(loss) * EACH * EACH;
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j)
        taken(TEAM * j + place, row) = Picked::is_output(place, j) ? EACH * (2 * settings.mean_weight * error - EACH * pulls[j]) : 0;
      if (place == 0 && steps.action[row] != NO_ACTION) steps.loss[row] = loss + settings.mean_weight * error * error;
    });
    sync_workers();
    Picked::backward(online, steps.action, taken, gradients);
  }

  // Adds the gradient of `slope` times each row's mean of its pick.
  static DEVICE void push(Outputs online, const int* picks, float slope, Gradients gradients, Tile d_outputs) {
    each_cell<ENTRIES>([&](int entry, int row) { d_outputs(entry, row) = Picked::is_output(entry % TEAM, entry / TEAM) ? slope * EACH : 0; });
    sync_workers();
    Picked::backward(online, picks, d_outputs, gradients);
  }
};
