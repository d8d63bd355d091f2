// The gradients of a linear layer. Reference: autograd of torch.nn.Linear.
// With several GROUPS, that many layers lie end to end, and each row went through the one in `picks`, if any.
// All workers call these, and the caller synchronises.
#pragma once
#include "dense.cuh"
#include "learning.cuh"

// `store(input, row, gradient)` gets each once. A warp takes a band and a block of inputs.
template <class Layer, int GROUPS = 1, class Store>
DEVICE void input_gradient(const float* weights, Tile d_output, Store store, const int* picks = nullptr) {
  constexpr int AT_ONCE = Layer::OUT_BLOCKS < 16 ? Layer::OUT_BLOCKS : 16, UNROLL = GROUPS % 3 ? 4 : 3;
#pragma unroll 1
  for (int task = worker(); task < BANDS * Layer::IN_BLOCKS; task += WORKERS) {
    const int block = task / BANDS, row = task % BANDS * BAND + 2 * quad();
    float picked[1][4] = {};
#pragma unroll 1
    for (int first = 0; first < Layer::OUT_BLOCKS; first += AT_ONCE) {
      float4 d[AT_ONCE];
#pragma unroll
      for (int k = 0; k < AT_ONCE; ++k) d[k] = first + k < Layer::OUT_BLOCKS ? operand<Layer::OUT>(d_output, first + k, row) : float4{};
#pragma unroll UNROLL
      for (int group = 0; group < GROUPS; ++group) {
        const float* lane_weights = weights + group * Layer::WEIGHTS + 2 * BLOCK * in_quad() + quad();
        float sums[4] = {};
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k) {
          const float* pair = lane_weights + Layer::block_at(min(first + k, Layer::OUT_BLOCKS - 1), block);
          multiply_add(sums, d[k], {pair[0], pair[BLOCK]});
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) picked[0][i] += !picks || picks[row + i / 2] == group ? sums[i] : 0;
      }
    }
    store_sums<Layer::IN>(picked, block, row, store);
  }
}

// A warp takes 16 outputs and a block of inputs, and sums over the rows.
template <class Layer, int GROUPS = 1>
DEVICE void weight_gradient(Sums gradient, Tile d_output, Tile input, const int* picks = nullptr) {
  constexpr int PAIRS = ceil_div(Layer::OUT_BLOCKS, 2), STEPS = ROWS / BLOCK;
#pragma unroll 1
  for (int task = worker(); task < PAIRS * Layer::IN_BLOCKS; task += WORKERS) {
    // With the inputs in this order, the sums come out so that a quad adds to one sector.
    const int output = task % PAIRS * BAND + quad(), block = task / PAIRS, lane_input = BLOCK * block + quad() / 2 + quad() % 2 * 4;
    float4 d[STEPS];
    float2 x[STEPS];
    int groups[STEPS][2];
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      const int row = BLOCK * step + in_quad();
      for (int half = 0; half < 2; ++half) groups[step][half] = picks ? picks[row + 4 * half] : 0;
      const auto at = [&](int i, int half) {
        const float value = d_output(min(i, Layer::OUT - 1), row + 4 * half);
        return groups[step][half] == NO_ACTION ? 0 : value;
      };
      d[step] = {at(output, 0), at(output + BLOCK, 0), at(output, 1), at(output + BLOCK, 1)};
      x[step] = lane_input < Layer::IN ? float2{input(lane_input, row), input(lane_input, row + 4)} : float2{};
    }
#pragma unroll 1
    for (int group = 0; group < GROUPS; ++group) {
      const auto over_rows = [&](auto factors, auto add) {
        float sums[2][4] = {};  // two chains, since a product waits for the one before
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
          const float2 factor = factors(step);
          multiply_add(sums[step % 2], d[step], {groups[step][0] == group ? factor.x : 0, groups[step][1] == group ? factor.y : 0});
        }
#pragma unroll
        for (int i = 0; i < 4; ++i)
          if (output + i / 2 * BLOCK < Layer::OUT) add(output + i / 2 * BLOCK, i % 2, sums[0][i] + sums[1][i]);
      };
      const Sums group_gradient = gradient + group * Layer::WEIGHTS;
      over_rows([&](int step) { return x[step]; }, [&](int i, int half, float sum) {
        group_gradient.add(Layer::block_at(i / BLOCK, block) + BLOCK * quad() + in_quad() + 4 * half, sum);
      });
      if (Layer::BIASED && group % Layer::IN_BLOCKS == block)
        over_rows([](int) { return float2{1, 1}; }, [&](int i, int half, float sum) {
          if (half == 0 && in_quad() == 0) group_gradient.add(Layer::BIAS + i, sum);
        });
    }
  }
}
