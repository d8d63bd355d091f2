// A linear layer on tensor cores. Reference: torch.nn.Linear, laid out by dense_weights in kernels/sources.py.
//
// A warp works on a band of 16 rows. Each lane takes two neighbouring rows and, of every block of eight features,
// two neighbours: the order within a product is free, and this one lets it load pairs.
#pragma once
#include "tile.cuh"

constexpr int BAND = 16, BANDS = ROWS / BAND, BLOCK = 8;

DEVICE int quad() { return lane() / 4; }
DEVICE int in_quad() { return lane() % 4; }
DEVICE float sum_of_quad(float value) { return sum_of_lanes<1, 4>(value); }
// A right factor's columns in this order give a lane the sums of columns in_quad() and in_quad() + 4.
DEVICE int interleaved_quad() { return quad() / 2 + quad() % 2 * 4; }
DEVICE float2 pair_at(const float* address) { return *reinterpret_cast<const float2*>(address); }
DEVICE void store_pair(float* address, float2 pair) { *reinterpret_cast<float2*>(address) = pair; }

// The learner's first bands may be only context, and then a head can leave them out.
DEVICE int& first_band_of_head() {
  __shared__ int band;
  return band;
}

// A lane's rows, where they need not be neighbours.
struct TwoRows {
  int first, second;
  DEVICE int operator[](int which) const { return which ? second : first; }
};

DEVICE float2 pair_at(Tile tile, int feature, int row) { return pair_at(&tile(feature, row)); }
DEVICE float2 pair_at(Tile tile, int feature, TwoRows rows) { return {tile.column(rows.first)[feature], tile.column(rows.second)[feature]}; }

// Of an index that runs to the next multiple of STEP.
template <int END, int STEP>
DEVICE bool is_below(int index) { return END % STEP == 0 || index < END; }

// What TF32 cuts off.
DEVICE float rest(float x) { return x - __int_as_float(__float_as_int(x) & ~0x1fff); }

DEVICE void multiply_add(float (&sums)[4], float4 a, float2 b) {
  if constexpr (FOXRL_FLOAT32) {  // three products of parts are as good as one of whole floats
    tensor_core(sums, {rest(a.x), rest(a.y), rest(a.z), rest(a.w)}, b);
    tensor_core(sums, a, {rest(b.x), rest(b.y)});
  }
  tensor_core(sums, a, b);
}

// This lane's part of a block of features, for its rows: `row` and `row` + 1, or `TwoRows`.
template <int FEATURES, class Rows>
DEVICE float4 operand(Tile tile, int block, Rows row) {
  const int feature = BLOCK * block + 2 * in_quad();
  const bool whole = FEATURES % BLOCK == 0 || block < FEATURES / BLOCK;
  const Tile own = tile + 2 * in_quad();  // so that the rest of an address is constant
  const float2 even = whole || feature < FEATURES ? pair_at(own, BLOCK * block, row) : float2{};
  const float2 odd = whole || feature + 1 < FEATURES ? pair_at(own, BLOCK * block + 1, row) : float2{};
  return {even.x, even.y, odd.x, odd.y};
}

// `store(feature, row, value)` gets this lane's sums of some blocks.
template <int FEATURES, int COUNT, class Store>
DEVICE void store_sums(const float (&sums)[COUNT][4], int first_block, int row, Store store) {
#pragma unroll
  for (int n = 0; n < COUNT; ++n)
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int feature = BLOCK * (first_block + n) + 2 * in_quad() + i % 2;
      if (feature < FEATURES) store(feature, row + i / 2, sums[n][i]);
    }
}

// The n-th of COUNT blocks that a warp takes at once. Beyond the last of all BLOCKS it repeats that.
template <int BLOCKS, int COUNT>
DEVICE int block_within(int first, int n) { return BLOCKS % COUNT ? min(first + n, BLOCKS - 1) : first + n; }

// The workers share the bands and BLOCKS blocks of features. `work(first block, row)` takes AT_ONCE of them.
template <int BLOCKS>
struct Shares {
  static constexpr int EVEN = ceil_div(BLOCKS, WORKERS < BANDS ? 1 : WORKERS / BANDS), AT_ONCE = EVEN < 4 ? EVEN : 4;

  template <class Work>
  static DEVICE void each(Work work) {
#pragma unroll 1
    for (int task = worker(); task < BANDS * ceil_div(BLOCKS, AT_ONCE); task += WORKERS)
      work(task / BANDS * AT_ONCE, task % BANDS * BAND + 2 * quad());
  }
};

template <int IN_, int OUT_, bool BIASED_ = true>
struct Dense {
  static constexpr int IN = IN_, OUT = OUT_, IN_BLOCKS = ceil_div(IN, BLOCK), OUT_BLOCKS = ceil_div(OUT, BLOCK);
  static constexpr bool BIASED = BIASED_;
  static constexpr int BIAS = BLOCK * BLOCK * IN_BLOCKS * OUT_BLOCKS, WEIGHTS = BIAS + BIASED * BLOCK * OUT_BLOCKS;

  static DEVICE int block_at(int out_block, int in_block) { return (out_block * IN_BLOCKS + in_block) * BLOCK * BLOCK; }

  // One warp computes COUNT blocks of outputs for a band, into its registers.
  template <int COUNT, class Rows>
  static DEVICE void band(const float* weights, Tile input, int first_block, Rows row, float (&sums)[COUNT][4]) {
    int blocks[COUNT];
#pragma unroll
    for (int n = 0; n < COUNT; ++n) {
      blocks[n] = block_within<OUT_BLOCKS, COUNT>(first_block, n);
      const float2 bias = BIASED ? pair_at(weights + BIAS + BLOCK * blocks[n] + 2 * in_quad()) : float2{};
      sums[n][0] = sums[n][2] = bias.x, sums[n][1] = sums[n][3] = bias.y;
    }
    const auto weights_at = [&](int n, int k) { return pair_at(weights + block_at(blocks[n], k) + 2 * lane()); };
    // The learner's weights come from far, and it has the registers to ask for them all at once.
    constexpr int EARLY = LEARNS && COUNT * IN_BLOCKS <= 32 ? IN_BLOCKS : 0;
    float2 early[EARLY + 1][COUNT];
#pragma unroll
    for (int i = 0; i < EARLY * COUNT; ++i) early[i / COUNT][i % COUNT] = weights_at(i % COUNT, i / COUNT);
    if constexpr (EARLY > 1) __syncwarp();  // or the compiler puts the loads off again
    constexpr int UNROLL = EARLY ? EARLY : 4;
#pragma unroll UNROLL
    for (int k = 0; k < IN_BLOCKS; ++k) {
      const float4 inputs = operand<IN>(input, k, row);
#pragma unroll
      for (int n = 0; n < COUNT; ++n) multiply_add(sums[n], inputs, EARLY ? early[k][n] : weights_at(n, k));
    }
  }

  // All workers call it, and `store(output, row, value)` gets each once. The caller synchronises.
  template <class Store>
  static DEVICE void apply(const float* weights, Tile input, Store store) {
    using Tasks = Shares<OUT_BLOCKS>;
    Tasks::each([&](int first_block, int row) {
      float sums[Tasks::AT_ONCE][4];
      band(weights, input, first_block, row, sums);
      store_sums<OUT>(sums, first_block, row, store);
    });
  }

  static DEVICE void apply(const float* weights, Tile input, Tile output) {
    using Tasks = Shares<OUT_BLOCKS>;
    Tasks::each([&](int first_block, int row) {
      float sums[Tasks::AT_ONCE][4];
      band(weights, input, first_block, row, sums);
      const int first = BLOCK * first_block + 2 * in_quad();
      const Column outputs = output.column(row) + first;
#pragma unroll
      for (int i = 0; i < 2 * Tasks::AT_ONCE; ++i)  // in pairs, since single floats would share banks
        if (const int ahead = i / 2 * BLOCK + i % 2; first + ahead < OUT) store_pair(&outputs[ahead], {sums[i / 2][i % 2], sums[i / 2][i % 2 + 2]});
    });
  }
};
