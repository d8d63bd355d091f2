// How a block shares its work. It holds a tile of rows: episodes when it plays, and steps when it learns.
// Its warps are workers, which split a layer's features between them, and their lanes take the rows.
#pragma once
#include "intrinsics.cuh"

constexpr int LANES = 32, WORKERS = FOXRL_WORKERS, ROWS = FOXRL_ROWS;
constexpr bool CONTINUOUS = FOXRL_CONTINUOUS;  // actions are points of a box, and not rows of a table
constexpr bool LEARNS = ROWS > LANES;
constexpr unsigned ALL_LANES = ~0u;
constexpr float LOG2_E = 1.44269504f;

// The remainders change nothing, but rid the learner of signs and of most loops. They would cost a rollout registers.
DEVICE int lane() { return LEARNS ? unsigned(threadIdx.x) % LANES : threadIdx.x; }
DEVICE int worker() { return LEARNS ? unsigned(threadIdx.y) % WORKERS : threadIdx.y; }
DEVICE int thread_in_block() { return worker() * LANES + lane(); }
DEVICE void sync_workers() { barrier(1, WORKERS * LANES); }
// For kernels with one thread for each item.
DEVICE int thread_index() { return blockIdx.x * blockDim.y * LANES + thread_in_block(); }

DEVICE float fast_exp(float x) { return fast_exp2(x * LOG2_E); }
DEVICE float sigmoid(float x) { return fast_reciprocal(1 + fast_exp(-x)); }
// Unlike fminf and fmaxf, it keeps NaN, so that divergence shows in the loss.
DEVICE float clamp(float value, float low, float high) { return value < low ? low : value > high ? high : value; }

constexpr __host__ __device__ int ceil_div(int count, int size) { return (count + size - 1) / size; }

// Every tensor of a plugin's weights is padded to this many floats.
template <int N>
constexpr int PADDED = 4 * ceil_div(N, 4);

// Over the lanes that differ in the bits from LOW up to, and without, HIGH.
template <int LOW = 1, int HIGH = LANES, class Number>
DEVICE Number sum_of_lanes(Number value) {
#pragma unroll
  for (int bit = LOW; bit < HIGH; bit *= 2) value += __shfl_xor_sync(ALL_LANES, value, bit);
  return value;
}

template <int LOW, int HIGH>
DEVICE float max_of_lanes(float value) {
#pragma unroll
  for (int bit = LOW; bit < HIGH; bit *= 2) value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, bit));
  return value;
}

// All workers call it, and get the sum.
DEVICE double sum_of_block(double value) {
  __shared__ double sums[WORKERS];
  value = sum_of_lanes(value);
  sync_workers();
  if (lane() == 0) sums[worker()] = value;
  sync_workers();
  return sum_of_lanes(lane() < WORKERS ? sums[lane()] : 0);
}

// Of this lane's value and those before it, in each run of WIDTH lanes.
template <int WIDTH = LANES, class Number>
DEVICE Number running_sum(Number value) {
#pragma unroll
  for (int back = 1; back < WIDTH; back *= 2) {
    const Number earlier = __shfl_up_sync(ALL_LANES, value, back);
    if (lane() % WIDTH >= back) value += earlier;
  }
  return value;
}

// One row's floats, interleaved with those of other rows.
template <int APART>
struct Strided {
  float* first;
  DEVICE float& operator[](int index) const { return first[index * APART]; }
  DEVICE Strided operator+(int offset) const { return {first + offset * APART}; }
};

// The padding spreads a tensor core's operands over all banks, whichever way they are read.
constexpr int TILE_STRIDE = ROWS + 4;
using Column = Strided<TILE_STRIDE>;
using Memory = Strided<LANES>;

struct Tile {
  float* first;
  DEVICE float& operator()(int feature, int row) const { return first[feature * TILE_STRIDE + row]; }
  DEVICE Tile operator+(int features) const { return {first + features * TILE_STRIDE}; }
  DEVICE Column column(int row) const { return {first + row}; }
};

// `visit(feature, row)` gets each once.
template <int FEATURES, class Visit>
DEVICE void each_cell(Visit visit) {
  for (int feature = worker(); feature < FEATURES; feature += WORKERS)
#pragma unroll
    for (int half = 0; half < ROWS; half += LANES) visit(feature, half + lane());
}

// The first of the largest.
template <int COUNT>
DEVICE int argmax(Column values) {
  int best = 0;
  float top = values[0];
#pragma unroll
  for (int i = 1; i < COUNT; ++i)
    if (values[i] > top) best = i, top = values[i];
  return best;
}
