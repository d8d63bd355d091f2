// Reference: Mlp.step in plugins/encoder/mlp.py.
#pragma once
#include "dense.cuh"

template <int IN, int HIDDEN, int LAYERS, int STACK>
struct Mlp {
  using First = Dense<IN * STACK, HIDDEN>;
  using Later = Dense<HIDDEN, HIDDEN>;
  static constexpr int WIDTH = HIDDEN;
  static constexpr int WEIGHTS = First::WEIGHTS + (LAYERS - 1) * Later::WEIGHTS;
  static constexpr int SCRATCH = LAYERS > 1 ? HIDDEN : 0;
  // A ring of states, written twice, so that the last STACK of them always lie side by side.
  static constexpr int MEMORY = STACK > 1 ? 2 * STACK * IN : 0;

  static DEVICE void step(const float* weights, Column observation, Column features, Column scratch, Column memory,
                          int step) {
    if constexpr (STACK > 1) {
      const int slot = step % STACK;
      for (int i = worker(); i < IN; i += WORKERS) memory[slot * IN + i] = memory[(slot + STACK) * IN + i] = observation[i];
      sync_workers();
      observation = memory + (slot + 1) * IN;
    }
    // Layers write to the two buffers in turn, and the last to `features`.
    Column output = LAYERS % 2 ? features : scratch, spare = LAYERS % 2 ? scratch : features;
    const auto store_relu = [&](int i, float value) { output[i] = value < 0 ? 0 : value; };  // keeps NaN
    First::apply(weights, observation, store_relu);
#pragma unroll 1
    for (int layer = 1; layer < LAYERS; ++layer) {
      sync_workers();
      const Column input = output;
      output = spare, spare = input;
      Later::apply(weights + First::WEIGHTS + (layer - 1) * Later::WEIGHTS, input, store_relu);
    }
  }
};
