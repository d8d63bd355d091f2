// Learning with a `PerAction` layer. Only one action's outputs are stored for each row, so the rows that picked an
// action are gathered, and go through its weights together.
#pragma once
#include "dense_learning.cuh"
#include "head/per_action.cuh"

// The rows that picked an action. A warp lists them for itself, and has one list at a time.
struct PickedRows {
  static constexpr int UNROLL = 1;
  unsigned char* rows;
  int count = 0;

  DEVICE PickedRows(const int* picks, int action) {
    __shared__ unsigned char lists[WORKERS][ROWS];
    rows = lists[worker()];
    __syncwarp();
#pragma unroll
    for (int half = 0; half < ROWS; half += LANES) {
      const bool is_picked = picks[half + lane()] == action;
      const unsigned picked = __ballot_sync(ALL_LANES, is_picked);
      if (is_picked) rows[count + __popc(picked & ~(ALL_LANES << lane()))] = half + lane();
      count += __popc(picked);
    }
    __syncwarp();
  }

  // Beyond the list it repeats the last.
  DEVICE int operator[](int place) const { return rows[min(place, count - 1)]; }
};

template <class Net>
struct PickedOutputs {
  using Layer = typename Net::Layer;
  static constexpr int SLOTS = Net::SLOTS, PER_LANE = SLOTS / TEAM, IN_AT_ONCE = Layer::IN_BLOCKS < 4 ? Layer::IN_BLOCKS : 4;
  static constexpr bool NEEDS_ONLINE_VALUES = false;

  // A lane of a row's team has its place in each block of slots, and its j-th is this output.
  static DEVICE int output(int place, int j) { return place / 2 * Net::RUN + 2 * j + place % 2; }
  static DEVICE bool is_output(int place, int j) { return 2 * j + place % 2 < Net::RUN && output(place, j) < Net::COUNT; }

  // A warp takes up to 16 rows with the same pick. `visit(action, rows, count)` gets this lane's two, of which `count` exist.
  template <class Visit>
  static DEVICE void each_band(const int* picks, Visit visit) {
#pragma unroll 1
    for (int task = worker(); task < Net::TASKS; task += WORKERS) {
      const int action = task % Net::ACTIONS, first = task / Net::ACTIONS * BAND, place = first + 2 * quad();
      if (const PickedRows picked(picks, action); first < picked.count) visit(action, TwoRows{picked[place], picked[place + 1]}, picked.count - place);
    }
  }

  // With `sources`, a row gets the outputs for the features of another.
  static DEVICE void store_picked(Outputs network, const int* picks, Tile outputs, const int* sources = nullptr) {
    each_band(picks, [&](int action, TwoRows rows, int count) {
      const TwoRows read = sources ? TwoRows{sources[rows[0]], sources[rows[1]]} : rows;
      float sums[Net::BLOCKS][4];
      Layer::band(network.weights + action * Layer::WEIGHTS, network.features, 0, read, sums);
      store_sums<SLOTS>(sums, 0, 0, [&](int slot, int which, float value) {
        if (which < count) outputs(slot, rows[which]) = value;
      });
    });
  }

  // For each step: the online network's outputs for the action taken, and the target's for the chooser's `best` at
  // the row that it bootstraps from.
  static DEVICE void store_both(Outputs online, Outputs target, Tile chooser, const Transitions& steps, int* best, Tile taken, Tile next) {
    if (const int row = LANES * WORKERS - 1 - thread_in_block(); row < ROWS)
      best[row] = steps.action[row] == NO_ACTION ? NO_ACTION : argmax<Net::ACTIONS>(chooser.column(steps.next[row]));
    store_picked(online, steps.action, taken);
    sync_workers();
    store_picked(target, best, next, steps.next);
    sync_workers();
  }

  // Reference: ReturnsHead._reward.
  static DEVICE float reward(Outputs target, const Transitions& steps, int row, float action_gap) {
    const Column values = target.values.column(row);
    return steps.reward[row] + action_gap * (values[max(steps.action[row], 0)] - values[argmax<Net::ACTIONS>(values)]);
  }

  static DEVICE void backward(Outputs online, const int* picks, Tile d_outputs, Gradients gradients) {
    each_band(picks, [&](int action, TwoRows rows, int count) {
#pragma unroll 1
      for (int block = 0; block < Layer::IN_BLOCKS; block += IN_AT_ONCE) {
        float sums[IN_AT_ONCE][4];
#pragma unroll
        for (int i = 0; i < 4 * IN_AT_ONCE; ++i) {
          const int feature = BLOCK * (block + i / 4) + 2 * in_quad() + i % 2;
          sums[i / 4][i % 4] = is_below<Layer::IN, BLOCK * IN_AT_ONCE>(feature) ? gradients.features(feature, rows[i % 4 / 2]) : 0;
        }
        band_of_inputs<Layer>(online.weights + action * Layer::WEIGHTS, d_outputs, block, rows, sums);
        store_sums<Layer::IN>(sums, block, 0, [&](int i, int which, float d) {
          if (which < count) gradients.features(i, rows[which]) = d;
        });
      }
    });
    using Parts = WeightParts<Layer, IN_AT_ONCE>;
#pragma unroll 1
    for (int task = WORKERS - 1 - worker(); task < Net::ACTIONS * Parts::PARTS; task += WORKERS) {
      const int action = task / Parts::PARTS;
      if (const PickedRows picked(picks, action); picked.count)
        Parts::add(task % Parts::PARTS, gradients.weights + action * Layer::WEIGHTS, d_outputs, online.features, picked);
    }
  }
};
