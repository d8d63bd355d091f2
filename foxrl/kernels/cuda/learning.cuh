// What the learning halves of encoders and heads share.
#pragma once
#include "tile.cuh"

// A plugin's learning header specialises it for the plugin's struct.
template <class Plugin>
struct Learning;

// Sums in fixed point. Integers add up alike in any order, so a run repeats bit for bit, alone or in a population.
struct Sums {
  static constexpr float ONE = 1 << 28, MOST = 1 << 30;  // beyond which a loss counts as infinite
  long long* first;

  DEVICE Sums operator+(int offset) const { return {first + offset}; }
  DEVICE void add(int index, float value) const {
    atomicAdd(reinterpret_cast<unsigned long long*>(first + index), __float2ll_rn(value * ONE));
  }
  DEVICE void add_lanes(int index, float value) const {
    value = sum_of_lanes(value);
    if (lane() == 0) add(index, value);
  }
};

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
