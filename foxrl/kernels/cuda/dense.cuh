// A linear layer. Reference: torch.nn.Linear, laid out by dense_weights in kernels/sources.py.
#pragma once
#include "tile.cuh"

// Every tensor of a plugin's weights is padded to this many floats.
template <int N>
constexpr int PADDED = (N + 3) / 4 * 4;

template <int IN, int OUT>
struct Dense {
  static constexpr int QUADS = PADDED<OUT> / 4;
  static constexpr int WEIGHTS = QUADS * 4 * (1 + IN);

  // Four outputs from each of `COUNT` quads, which start at `first` and lie `STRIDE` apart.
  template <int COUNT, int STRIDE>
  static DEVICE void quads(const float* weights, Column input, int first, float (&sums)[4 * COUNT]) {
    const float4* rows[COUNT];
#pragma unroll
    for (int q = 0; q < COUNT; ++q) {
      rows[q] = reinterpret_cast<const float4*>(weights) + min(first + q * STRIDE, QUADS - 1) * (1 + IN);
      const float4 bias = rows[q][0];
      sums[4 * q] = bias.x, sums[4 * q + 1] = bias.y, sums[4 * q + 2] = bias.z, sums[4 * q + 3] = bias.w;
    }
    constexpr int UNROLL = COUNT > 4 ? 1 : 4;  // more spills registers
#pragma unroll UNROLL
    for (int i = 0; i < IN; ++i) {
      const float x = input[i];
#pragma unroll
      for (int q = 0; q < COUNT; ++q) {
        const float4 w = rows[q][1 + i];
        sums[4 * q] += w.x * x, sums[4 * q + 1] += w.y * x, sums[4 * q + 2] += w.z * x, sums[4 * q + 3] += w.w * x;
      }
    }
  }

  // One worker computes every output, into its registers.
  static DEVICE void all(const float* weights, Column input, float (&outputs)[PADDED<OUT>]) {
    quads<QUADS, 1>(weights, input, 0, outputs);
  }

  // The workers share the outputs, and `store(index, value)` gets each once. The caller synchronises.
  template <class Store>
  static DEVICE void apply(const float* weights, Column input, Store store) {
    constexpr int SHARE = (QUADS + WORKERS - 1) / WORKERS, COUNT = SHARE < 4 ? SHARE : 4;
#pragma unroll 1
    for (int first = worker(); first < QUADS; first += COUNT * WORKERS) {
      float sums[4 * COUNT];
      quads<COUNT, WORKERS>(weights, input, first, sums);
#pragma unroll
      for (int k = 0; k < 4 * COUNT; ++k) {
        const int index = 4 * (first + k / 4 * WORKERS) + k % 4;
        if (index < OUT) store(index, sums[k]);
      }
    }
  }
};
