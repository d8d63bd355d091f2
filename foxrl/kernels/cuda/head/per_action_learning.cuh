// Learning with a `PerAction` layer. Only one action's outputs are stored for each row, so the rows that picked an
// action are gathered, and go through its weights together.
#pragma once
#include "dense_learning.cuh"
#include "head/per_action.cuh"

// The actions of a lane's two rows, one in each half of the tile.
struct Picks {
  int actions[2];

  static DEVICE Picks of(const int* picks) { return {{picks[lane()], picks[LANES + lane()]}}; }
};

// The rows that picked an action. A warp lists them for itself, and has one list at a time.
struct PickedRows {
  static constexpr int UNROLL = 1;
  unsigned halves[2];
  int count;

  DEVICE PickedRows(Picks picks, int action)
      : halves{__ballot_sync(ALL_LANES, picks.actions[0] == action), __ballot_sync(ALL_LANES, picks.actions[1] == action)},
        count(__popc(halves[0]) + __popc(halves[1])) {}

  static DEVICE unsigned char* rows() {
    __shared__ unsigned char lists[WORKERS][ROWS];
    return lists[worker()];
  }

  DEVICE void list() const {
    const unsigned earlier = ~(ALL_LANES << lane());
    __syncwarp();
    if (halves[0] >> lane() & 1) rows()[__popc(halves[0] & earlier)] = lane();
    if (halves[1] >> lane() & 1) rows()[__popc(halves[0]) + __popc(halves[1] & earlier)] = LANES + lane();
    __syncwarp();
  }

  // Beyond the list it repeats the last.
  DEVICE int operator[](int place) const { return rows()[min(place, count - 1)]; }
};

template <class Net>
struct PickedOutputs {
  using Layer = typename Net::Layer;
  static constexpr int ENTRIES = Net::ENTRIES, PER_LANE = ENTRIES / TEAM, IN_AT_ONCE = Layer::IN_BLOCKS < 4 ? Layer::IN_BLOCKS : 4;
  static constexpr bool NEEDS_ONLINE_VALUES = false;

  // A lane of a row's team has its place in each block of entries, and its j-th is this output.
  static DEVICE int output(int place, int j) { return place / 2 * Net::RUN + 2 * j + place % 2; }
  static DEVICE bool is_output(int place, int j) { return 2 * j + place % 2 < Net::RUN && output(place, j) < Net::COUNT; }

  // A warp takes up to 16 rows with the same pick. `visit(action, rows, count)` gets this lane's two, of which `count` exist.
  template <class Visit>
  static DEVICE void each_band(Picks picks, int first_task, Visit visit) {
#pragma unroll 1
    for (int task = first_task; task < Net::TASKS; task += WORKERS) {
      const int action = task % Net::ACTIONS, first = task / Net::ACTIONS * BAND, place = first + 2 * quad();
      const PickedRows picked(picks, action);
      if (first >= picked.count) continue;
      picked.list();
      visit(action, TwoRows{picked[place], picked[place + 1]}, picked.count - place);
    }
  }

  // `source(row)` is the row whose features give its outputs.
  template <class Source>
  static DEVICE void store_picked(Outputs network, Picks picks, int first_task, Tile outputs, Source source) {
    each_band(picks, first_task, [&](int action, TwoRows rows, int count) {
      float sums[Net::BLOCKS][4];
      Layer::band(network.weights + action * Layer::WEIGHTS, network.features, 0, TwoRows{source(rows[0]), source(rows[1])}, sums);
      each_sum<ENTRIES>(sums, outputs, 0, rows, count, [](float sum, float& output) { output = sum; });
    });
  }

  static DEVICE void store_picked(Outputs network, const int* picks, Tile outputs) {
    store_picked(network, Picks::of(picks), WORKERS - 1 - worker(), outputs, [](int row) { return row; });
  }

  // `visit(sum, its cell of the tile)`, for `count` of a lane's rows.
  template <int FEATURES, int COUNT, class Visit>
  static DEVICE void each_sum(float (&sums)[COUNT][4], Tile tile, int first_block, TwoRows rows, int count, Visit visit) {
    const int first = BLOCK * first_block + 2 * in_quad();
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      if (which >= count) break;
      const Column cells = tile.column(rows[which]) + first;
#pragma unroll
      for (int i = 0; i < 2 * COUNT; ++i)
        if (const int ahead = i / 2 * BLOCK + i % 2; is_below<FEATURES, BLOCK * COUNT>(first + ahead)) visit(sums[i / 2][2 * which + i % 2], cells[ahead]);
    }
  }

  // For each step: the target's outputs for the chooser's best action at the row that it bootstraps from, and the
  // online network's for the action taken. The workers begin from opposite ends.
  static DEVICE void store_both(Outputs online, Outputs target, Tile chooser, const Transitions& steps, Tile taken, Tile next) {
    const auto best = [&](int row) { return steps.action[row] == NO_ACTION ? NO_ACTION : argmax<Net::ACTIONS>(chooser.column(steps.next[row])); };
    store_picked(target, {{best(lane()), best(LANES + lane())}}, worker(), next, [&](int row) { return steps.next[row]; });
    store_picked(online, steps.action, taken);
    sync_workers();
  }

  // Reference: ReturnsHead._reward.
  static DEVICE float reward(Outputs target, const Transitions& steps, int row, float action_gap) {
    const Column values = target.values.column(row);
    return steps.reward[row] + action_gap * (values[max(steps.action[row], 0)] - values[argmax<Net::ACTIONS>(values)]);
  }

  static DEVICE void backward(Outputs online, const int* actions, Tile d_outputs, Gradients gradients) {
    const Picks picks = Picks::of(actions);
    each_band(picks, worker(), [&](int action, TwoRows rows, int count) {
#pragma unroll 1
      for (int block = 0; block < Layer::IN_BLOCKS; block += IN_AT_ONCE) {
        float sums[IN_AT_ONCE][4] = {};
        each_sum<Layer::IN>(sums, gradients.features, block, rows, 2, [](float& sum, float so_far) { sum = so_far; });
        band_of_inputs<Layer>(online.weights + action * Layer::WEIGHTS, d_outputs, block, rows, sums);
        each_sum<Layer::IN>(sums, gradients.features, block, rows, count, [](float sum, float& d) { d = sum; });
      }
    });
    using Parts = WeightParts<Layer, IN_AT_ONCE>;
#pragma unroll 1
    for (int task = WORKERS - 1 - worker(); task < Net::ACTIONS * Parts::PARTS; task += WORKERS) {
      const int action = task / Parts::PARTS;
      const PickedRows picked(picks, action);
      if (!picked.count) continue;
      picked.list();
      Parts::add(task % Parts::PARTS, gradients.weights + action * Layer::WEIGHTS, d_outputs, online.features, picked);
    }
  }
};
