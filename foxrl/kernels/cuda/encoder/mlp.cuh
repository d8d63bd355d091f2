// Reference: Mlp.step in plugins/encoder/mlp.py.
#pragma once
#include "dense.cuh"

template <int IN, int HIDDEN, int LAYERS, int STACK>
struct Mlp {
  using First = Dense<IN * STACK, HIDDEN>;
  using Later = Dense<HIDDEN, HIDDEN>;
  static constexpr int WIDTH = HIDDEN;
  static constexpr int WEIGHTS = First::WEIGHTS + (LAYERS - 1) * Later::WEIGHTS;
  static constexpr int STACKED = STACK > 1 ? STACK * IN : 0;
  static constexpr int SCRATCH = STACKED + (LAYERS > 1 ? HIDDEN : 0);
  static constexpr int MEMORY = STACKED;  // a ring of states

  static DEVICE int weights_of(int later_layer) { return First::WEIGHTS + (later_layer - 1) * Later::WEIGHTS; }

  // `output_of(layer)` is the tile that a layer writes.
  template <class OutputOf>
  static DEVICE void layers(const float* weights, Tile input, OutputOf output_of) {
    Tile output = output_of(0);
    const auto store_relu = [&](int i, int row, float value) { output(i, row) = value < 0 ? 0 : value; };  // keeps NaN
    First::apply(weights, input, store_relu);
#pragma unroll 1
    for (int layer = 1; layer < LAYERS; ++layer) {
      sync_workers();
      input = output, output = output_of(layer);
      Later::apply(weights + weights_of(layer), input, store_relu);
    }
  }

  static DEVICE void step(const float* weights, Tile observation, Tile features, Tile scratch, Memory memory, int step) {
    if constexpr (STACK > 1) {
      each_cell<STACKED>([&](int i, int row) {
        const int age = (step + STACK - i / IN) % STACK;
        if (age == 0) memory[i] = observation(i % IN, row);
        scratch((STACK - 1 - age) * IN + i % IN, row) = memory[i];
      });
      sync_workers();
      observation = scratch;
    }
    layers(weights, observation, [&](int layer) { return (LAYERS - layer) % 2 ? features : scratch + STACKED; });
  }
};
