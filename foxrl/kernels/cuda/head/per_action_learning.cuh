// Learning with a `PerAction` layer. Only one action's outputs are stored for each row.
#pragma once
#include "dense_learning.cuh"
#include "head/per_action.cuh"

template <class Net>
struct PickedOutputs {
  using Layer = typename Net::Layer;
  static constexpr int SLOTS = Net::SLOTS, PER_LANE = SLOTS / TEAM;
  static constexpr bool NEEDS_ONLINE_VALUES = false;

  // A lane of a row's team has its place in each block of slots, and its j-th is this output.
  static DEVICE int output(int place, int j) { return place / 2 * Net::RUN + 2 * j + place % 2; }
  static DEVICE bool is_output(int place, int j) { return 2 * j + place % 2 < Net::RUN && output(place, j) < Net::COUNT; }

  static DEVICE void store_picked(Outputs network, const int* picks, Tile outputs) {
#pragma unroll 1
    for (int task = worker(); task < Net::TASKS; task += WORKERS) {
      const int action = task / BANDS, row = task % BANDS * BAND + 2 * quad();
      const bool wanted[2] = {picks[row] == action, picks[row + 1] == action};
      if (!__any_sync(ALL_LANES, wanted[0] || wanted[1])) continue;
      float sums[Net::BLOCKS][4];
      Layer::band(network.weights + action * Layer::WEIGHTS, network.features, 0, row, sums);
      store_sums<SLOTS>(sums, 0, row, [&](int slot, int at, float value) {
        if (wanted[at - row]) outputs(slot, at) = value;
      });
    }
  }

  // The online network's outputs for the action taken, and the target's for the chooser's `best`.
  static DEVICE void store_both(Outputs online, Outputs target, Tile chooser, const Transitions& steps, int* best, Tile taken, Tile next) {
    if (thread_in_block() < ROWS) best[thread_in_block()] = argmax<Net::ACTIONS>(chooser.column(thread_in_block()));
    store_picked(online, steps.action, taken);
    sync_workers();
    store_picked(target, best, next);
    sync_workers();
  }

  // Reference: ReturnsHead._reward.
  static DEVICE float reward(Outputs target, const Transitions& steps, int row, float action_gap) {
    const Column values = target.values.column(row);
    return steps.reward[row] + action_gap * (values[max(steps.action[row], 0)] - values[argmax<Net::ACTIONS>(values)]);
  }

  static DEVICE void backward(Outputs online, const int* picks, Tile d_outputs, Gradients gradients) {
    const auto add = [&](int i, int row, float d) { gradients.features(i, row) += d; };
    input_gradient<Layer, Net::ACTIONS>(online.weights, d_outputs, add, picks);
    weight_gradient<Layer, Net::ACTIONS>(gradients.weights, d_outputs, online.features, picks);
  }
};
