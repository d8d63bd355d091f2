// Reference: Mlp.forward in plugins/encoder/mlp.py, and its gradient by autograd.
#pragma once
#include "dense_learning.cuh"
#include "encoder/mlp.cuh"

template <int IN, int HIDDEN, int LAYERS, int STACK>
struct Learning<Mlp<IN, HIDDEN, LAYERS, STACK>> {
  using Net = Mlp<IN, HIDDEN, LAYERS, STACK>;
  static constexpr int KEPT = Net::STACKED + (LAYERS - 1) * HIDDEN, SCRATCH = LAYERS > 1 ? HIDDEN : 0;

  static DEVICE Tile hidden(Tile kept, int layer) { return kept + (Net::STACKED + layer * HIDDEN); }

  static DEVICE void forward(const float* weights, Tile observations, Tile features, Tile kept) {
    if constexpr (STACK > 1) {
      each_cell<Net::STACKED>([&](int i, int row) {
        const int from = row - (STACK - 1) + i / IN;
        kept(i, row) = from < 0 ? 0 : observations(i % IN, from);
      });
      sync_workers();
    }
    const auto output_of = [&](int layer) { return layer == LAYERS - 1 ? features : hidden(kept, layer); };
    Net::layers(weights, STACK > 1 ? kept : observations, output_of);
  }

  static DEVICE void backward(const float* weights, Sums gradient, Tile observations, Tile features, Tile d_features,
                              Tile kept, Tile scratch) {
    each_cell<HIDDEN>([&](int i, int row) { d_features(i, row) *= features(i, row) > 0; });
    sync_workers();
    Tile d_output = d_features;
#pragma unroll 1
    for (int layer = LAYERS - 1; layer > 0; --layer) {
      const Tile input = hidden(kept, layer - 1), d_input = (LAYERS - layer) % 2 ? scratch : d_features;
      const int offset = Net::weights_of(layer);
      input_gradient<typename Net::Later>(weights + offset, d_output,
                                          [&](int i, int row, float d) { d_input(i, row) = input(i, row) > 0 ? d : 0; });
      weight_gradient<typename Net::Later>(gradient + offset, d_output, input);
      sync_workers();
      d_output = d_input;
    }
    weight_gradient<typename Net::First>(gradient, d_output, STACK > 1 ? kept : observations);
  }
};
