// The gradients of a linear layer. Reference: autograd of torch.nn.Linear.
// With several GROUPS, that many layers lie end to end, and each row went through the one in `picks`, if any.
// All workers call these, and the caller synchronises.
#pragma once
#include "dense.cuh"
#include "learning.cuh"

// `store(input, row, gradient)` gets each once.
template <class Layer, int GROUPS = 1, class Store>
DEVICE void input_gradient(const float* weights, Tile d_output, Store store, const int* picks = nullptr) {
  using Tasks = Shares<Layer::IN_BLOCKS>;
  Tasks::each([&](int first_block, int row) {
    float sums[Tasks::AT_ONCE][4] = {};
#pragma unroll 1
    for (int group = 0; group < GROUPS; ++group) {
      const bool first = !picks || picks[row] == group, second = !picks || picks[row + 1] == group;
      if (picks && !__any_sync(ALL_LANES, first || second)) continue;
      const float* own = weights + group * Layer::WEIGHTS + 2 * BLOCK * in_quad() + quad();
#pragma unroll 16
      for (int k = 0; k < Layer::OUT_BLOCKS; ++k) {
        float4 d = operand<Layer::OUT>(d_output, k, row);
        d = {first ? d.x : 0, second ? d.y : 0, first ? d.z : 0, second ? d.w : 0};
#pragma unroll
        for (int n = 0; n < Tasks::AT_ONCE; ++n) {
          const float* block = own + Layer::block_at(k, min(first_block + n, Layer::IN_BLOCKS - 1));
          multiply_add(sums[n], d, {block[0], block[BLOCK]});
        }
      }
    }
    store_sums<Layer::IN>(sums, first_block, row, store);
  });
}

// A warp takes 16 outputs and a few blocks of inputs, and sums over the rows.
template <class Layer, int GROUPS = 1>
DEVICE void weight_gradient(Sums gradient, Tile d_output, Tile input, const int* picks = nullptr) {
  constexpr int PAIRS = ceil_div(Layer::OUT_BLOCKS, 2);
  constexpr int EVEN = ceil_div(GROUPS * PAIRS * Layer::IN_BLOCKS, WORKERS), MOST = Layer::IN_BLOCKS < 4 ? Layer::IN_BLOCKS : 4;
  constexpr int AT_ONCE = EVEN < MOST ? EVEN : MOST, PARTS = ceil_div(Layer::IN_BLOCKS, AT_ONCE);
  // From the last worker down, since `input_gradient` loads the first ones most.
#pragma unroll 1
  for (int task = WORKERS - 1 - worker(); task < GROUPS * PAIRS * PARTS; task += WORKERS) {
    const int group = task / (PAIRS * PARTS), output = task / PARTS % PAIRS * BAND + quad(), first_block = task % PARTS * AT_ONCE;
    if (picks && !__any_sync(ALL_LANES, picks[lane()] == group || picks[ROWS - 1 - lane()] == group)) continue;
    float sums[AT_ONCE][4] = {}, bias[2] = {};
#pragma unroll
    for (int from = 0; from < ROWS; from += BLOCK) {
      const int row = from + in_quad();
      const auto d = [&](int i, int at) { return i < Layer::OUT && (!picks || picks[at] == group) ? d_output(i, at) : 0.f; };
      const float4 ds{d(output, row), d(output + BLOCK, row), d(output, row + 4), d(output + BLOCK, row + 4)};
      bias[0] += ds.x + ds.z, bias[1] += ds.y + ds.w;
#pragma unroll
      for (int n = 0; n < AT_ONCE; ++n) {
        // In this order the sums come out so that a quad adds to one sector.
        const int i = BLOCK * (first_block + n) + quad() / 2 + quad() % 2 * 4;
        multiply_add(sums[n], ds, i < Layer::IN ? float2{input(i, row), input(i, row + 4)} : float2{});
      }
    }
    const Sums own = gradient + group * Layer::WEIGHTS;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int i = output + half * BLOCK;
      if constexpr (Layer::BIASED) {
        const float total = sum_of_lanes<1, 4>(bias[half]);
        if (i < Layer::OUT && first_block == 0 && in_quad() == 0) own.add(Layer::BIAS + i, total);
      }
#pragma unroll
      for (int n = 0; n < AT_ONCE; ++n) {
        if (i >= Layer::OUT || first_block + n >= Layer::IN_BLOCKS) continue;
        const int at = Layer::block_at(i / BLOCK, first_block + n) + BLOCK * quad() + in_quad();
        own.add(at, sums[n][2 * half]);
        own.add(at + 4, sums[n][2 * half + 1]);
      }
    }
  }
}
