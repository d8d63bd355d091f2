// What the learning halves of encoders and heads share.
#pragma once
#include "tile.cuh"

// A plugin's learning header specialises it for the plugin's struct.
template <class Plugin>
struct Learning;

// Sums in fixed point. Integers add up alike in any order, so a run repeats bit for bit, alone or in a population.
// Blocks queue to add to them. So one that takes many tiles has floats of its `own`, for the sums to which only one
// thread adds, and passes those on at the end.
struct Sums {
  static constexpr float ONE = 1 << 28, MOST = 1 << 30;  // beyond which a loss counts as infinite
  long long* first;
  float* own = nullptr;
  bool has_own = false;

  DEVICE Sums operator+(int offset) const { return {first + offset, own + (has_own ? offset : 0), has_own}; }

  DEVICE void add(int index, float value) const { atomicAdd(reinterpret_cast<unsigned long long*>(first + index), __float2ll_rn(value * ONE)); }

  DEVICE void add_alone(int index, float value) const {
    if (has_own) atomicAdd(own + index, value);
    else add(index, value);
  }

  DEVICE void add_lanes(int index, float value) const {
    value = sum_of_lanes(value);
    if (lane() == 0) add(index, value);
  }

  // Two at the price of one: the even lanes add up the first, and the odd ones the second.
  DEVICE void add_lanes(int index, float value, int other_index, float other) const {
    const bool is_odd = lane() % 2;
    const float total = sum_of_lanes<2>((is_odd ? other : value) + __shfl_xor_sync(ALL_LANES, is_odd ? value : other, 1));
    if (lane() < 2) add(is_odd ? other_index : index, total);
  }

  // All workers call it, after a barrier. It leaves zeros for the next stint.
  DEVICE void pass_on_own(int count) const {
#pragma unroll 8
    for (int i = thread_in_block(); i < count; i += LANES * WORKERS) add(i, atomicExch(own + i, 0.f));
  }
};

// Between registers and memory that is aligned to four floats.
template <int COUNT>
DEVICE void copy_fours(const float* from, float* to) {
#pragma unroll
  for (int i = 0; i < COUNT; i += 4) *reinterpret_cast<float4*>(to + i) = *reinterpret_cast<const float4*>(from + i);
}

constexpr int NO_ACTION = -1;

// Each row's step. Rows that are only context, or only bootstrapped from, have NO_ACTION.
struct Transitions {
  int action[ROWS], next[ROWS];  // `next` is the row that it bootstraps from
  float reward[ROWS], discount[ROWS];
  float loss[ROWS], metric[ROWS];  // from the head
};

// One network's head, on a tile.
struct Outputs {
  const float* weights;
  Tile features, values;
};

// Where a head adds the gradient of the rows' summed loss.
struct Gradients {
  Sums weights;
  Tile features;
};

// A team of eight lanes works on each row. `visit(row, place in the team)` is called by all of them.
constexpr int TEAM = 8;
DEVICE float sum_of_team(float value) { return sum_of_lanes<4, LANES>(value); }
DEVICE float max_of_team(float value) { return max_of_lanes<4, LANES>(value); }

template <class Visit>
DEVICE void each_row(Visit visit) {
  for (int first = 4 * worker(); first < ROWS; first += 4 * WORKERS) visit(first + lane() % 4, lane() / 4);
}

// `source(row)` is where a row's FEATURES floats lie. The caller synchronises.
template <int FEATURES, class Source>
DEVICE void load_rows(Tile tile, Source source) {
  each_row([&](int row, int place) {
    const float* stored = source(row);
    float loaded[ceil_div(FEATURES, TEAM)];  // all loads before any store, so that they overlap
#pragma unroll
    for (int i = 0; i < FEATURES; i += TEAM) loaded[i / TEAM] = stored[min(i + place, FEATURES - 1)];
#pragma unroll
    for (int i = 0; i < FEATURES; i += TEAM)
      if (i + place < FEATURES) tile(i + place, row) = loaded[i / TEAM];
  });
}
