// Reference: Scalar.loss in plugins/head/scalar.py, and its gradient by autograd.
#pragma once
#include "dense_learning.cuh"
#include "head/scalar.cuh"
#include "targets.cuh"

template <int IN, int ACTIONS>
struct Learning<Scalar<IN, ACTIONS>> {
  using Layer = typename Scalar<IN, ACTIONS>::Layer;
  static constexpr int SCRATCH = ACTIONS;
  static constexpr bool NEEDS_ONLINE_VALUES = true;

  struct Settings { Munchausen munchausen; float bonus_is_online; };

  // `slope(row)` is the gradient of the row's value of its pick.
  template <class Slope>
  static DEVICE void backward(Outputs online, const int* picks, Slope slope, Gradients gradients, Tile d_values) {
    if (const int row = thread_in_block(); row < ROWS) {
      for (int action = 0; action < ACTIONS; ++action) d_values(action, row) = 0;
      if (picks[row] != NO_ACTION) d_values(picks[row], row) = slope(row);
    }
    sync_workers();
    input_gradient<Layer>(online.weights, d_values, [&](int i, int row, float d) { gradients.features(i, row) += d; });
    weight_gradient<Layer>(gradients.weights, d_values, online.features);
  }

  static DEVICE void learn(Outputs online, Outputs target, Tile chooser, Transitions& steps, Gradients gradients, Tile scratch) {
    const Settings settings = *reinterpret_cast<const Settings*>(online.weights + Layer::WEIGHTS);
    const auto error = [&](int row) {
      const int action = steps.action[row], next = steps.next[row];
      const Column q_t = (settings.bonus_is_online ? online : target).values.column(row);
      const float td_error = online.values(action, row) - settings.munchausen.target(
          q_t, target.values.column(next), chooser.column(next), ACTIONS, action, steps.reward[row], steps.discount[row]);
      steps.loss[row] = td_error * td_error / 2;
      return td_error;
    };
    backward(online, steps.action, error, gradients, scratch);
  }

  static DEVICE void push(Outputs online, const int* picks, float slope, Gradients gradients, Tile scratch) {
    backward(online, picks, [&](int) { return slope; }, gradients, scratch);
  }
};
