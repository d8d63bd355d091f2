// The gradients of a linear layer. Reference: autograd of torch.nn.Linear.
#pragma once
#include "dense.cuh"
#include "learning.cuh"

// One warp computes COUNT blocks of the inputs' gradient for a band, into its registers.
template <class Layer, int COUNT, class Rows>
DEVICE void band_of_inputs(const float* weights, Tile d_output, int first_block, Rows rows, float (&sums)[COUNT][4]) {
  constexpr int AT_ONCE = Layer::OUT_BLOCKS * COUNT <= 32 ? Layer::OUT_BLOCKS : 16 / COUNT;
#pragma unroll 1
  for (int first = 0; first < Layer::OUT_BLOCKS; first += AT_ONCE) {
    float2 early[AT_ONCE][COUNT];
    const float* corner = weights + opaque(Layer::block_at(first, first_block) + 2 * BLOCK * in_quad() + quad());
#pragma unroll
    for (int i = 0; i < AT_ONCE * COUNT; ++i) {
      const int out_block = block_within<Layer::OUT_BLOCKS, AT_ONCE>(first, i / COUNT), in_block = block_within<Layer::IN_BLOCKS, COUNT>(first_block, i % COUNT);
      const float* pair = corner + Layer::block_at(out_block - first, in_block - first_block);
      early[i / COUNT][i % COUNT] = {pair[0], pair[BLOCK]};
    }
    __syncwarp();  // or the compiler puts the loads off again
#pragma unroll
    for (int k = 0; k < AT_ONCE; ++k) {
      const float4 d = first + k < Layer::OUT_BLOCKS ? operand<Layer::OUT>(d_output, first + k, rows) : float4{};
#pragma unroll
      for (int n = 0; n < COUNT; ++n) multiply_add(sums[n], d, early[k][n]);
    }
  }
}

// `store(input, row, gradient)` gets each once. All workers call it, and the caller synchronises.
template <class Layer, class Store>
DEVICE void input_gradient(const float* weights, Tile d_output, Store store) {
  using Tasks = Shares<Layer::IN_BLOCKS>;
  Tasks::each([&](int first_block, int row) {
    float sums[Tasks::AT_ONCE][4] = {};
    band_of_inputs<Layer>(weights, d_output, first_block, row, sums);
    store_sums<Layer::IN>(sums, first_block, row, store);
  });
}

struct AllRows {
  static constexpr int count = ROWS, UNROLL = ROWS / BLOCK;
  DEVICE int operator[](int place) const { return place; }
};

// The weights' gradient in PARTS, each of 16 outputs and COUNT blocks of inputs.
template <class Layer, int COUNT>
struct WeightParts {
  static constexpr int OUT_BANDS = ceil_div(Layer::OUT, BAND), PARTS = OUT_BANDS * ceil_div(Layer::IN_BLOCKS, COUNT);

  // One warp sums a part over some rows.
  template <class Rows>
  static DEVICE void add(int part, Sums gradient, Tile d_output, Tile input, const Rows& rows) {
    const int out_block = part % OUT_BANDS * 2, output = BLOCK * out_block + quad(), first_block = part / OUT_BANDS * COUNT;
    // So that a lane has a pair of the block's own sums, or else a quad adds to one sector.
    const int lane_input = BLOCK * first_block + (gradient.has_own ? quad() : interleaved_quad());
    float sums[COUNT][4] = {}, biases[2] = {};
    constexpr int UNROLL = Rows::UNROLL;
#pragma unroll UNROLL
    for (int first = 0; first < rows.count; first += BLOCK) {
      float d[2][2], x[2][COUNT];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int place = first + 4 * half + in_quad();
        const Column outputs = d_output.column(rows[place]) + output, inputs = input.column(rows[place]) + lane_input;
#pragma unroll
        for (int i = 0; i < 2; ++i) biases[i] += d[half][i] = place < rows.count && is_below<Layer::OUT, BAND>(output + BLOCK * i) ? outputs[BLOCK * i] : 0;
#pragma unroll
        for (int n = 0; n < COUNT; ++n) x[half][n] = is_below<Layer::IN, BLOCK * COUNT>(lane_input + BLOCK * n) ? inputs[BLOCK * n] : 0;
      }
#pragma unroll
      for (int n = 0; n < COUNT; ++n) multiply_add(sums[n], {d[0][0], d[0][1], d[1][0], d[1][1]}, {x[0][n], x[1][n]});
    }
    const Sums corner = gradient + (Layer::block_at(out_block, first_block) + (gradient.has_own ? 2 * lane() : BLOCK * quad() + in_quad()));
#pragma unroll
    for (int i = 0; i < 2; ++i)
#pragma unroll
      for (int n = 0; n < COUNT; ++n) {
        if (!is_below<Layer::OUT_BLOCKS, 2>(out_block + i) || !is_below<Layer::IN_BLOCKS, COUNT>(first_block + n)) continue;
        const int block = Layer::block_at(i, n);
        if (gradient.has_own) add_pair(corner.own + block, {sums[n][2 * i], sums[n][2 * i + 1]});
        else corner.add(block, sums[n][2 * i]), corner.add(block + 4, sums[n][2 * i + 1]);
      }
    if (Layer::BIASED && first_block == 0) {
      const float low = sum_of_quad(biases[0]), high = sum_of_quad(biases[1]);
      const int i = output + in_quad() * BLOCK;
      if (in_quad() < 2 && i < Layer::OUT) gradient.add_alone(Layer::BIAS + i, in_quad() ? high : low);
    }
  }
};

// All workers call it, and the last begin, since others work in the first. The caller synchronises.
template <class Layer>
DEVICE void weight_gradient(Sums gradient, Tile d_output, Tile input) {
  constexpr int EVEN = ceil_div(WeightParts<Layer, 1>::PARTS, WORKERS);
  using Parts = WeightParts<Layer, EVEN < 4 ? EVEN : 4>;
#pragma unroll 1
  for (int part = WORKERS - 1 - worker(); part < Parts::PARTS; part += WORKERS) Parts::add(part, gradient, d_output, input, AllRows{});
}
