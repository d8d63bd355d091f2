// Reference: FlowActor.one_step in learn/flow/actor.py, without its clip. The times 0 and 1 are in the first bias.
#pragma once
#include "dense.cuh"

template <int FEATURES, int OUTPUTS_, int HIDDEN, int LAYERS>
struct Flow {
  static constexpr int OUTPUTS = OUTPUTS_;
  using First = Dense<FEATURES + OUTPUTS, HIDDEN>;
  using Later = Dense<HIDDEN, HIDDEN>;
  using Last = Dense<HIDDEN, OUTPUTS>;
  static constexpr int LAST = First::WEIGHTS + (LAYERS - 1) * Later::WEIGHTS, WEIGHTS = LAST + Last::WEIGHTS;
  static constexpr int SCRATCH = First::IN + 2 * HIDDEN;

  static DEVICE void one_step(const float* weights, Tile features, Tile noise, Tile actions, Tile scratch) {
    each_cell<First::IN>([&](int i, int row) { scratch(i, row) = i < FEATURES ? features(i, row) : noise(i - FEATURES, row); });
    sync_workers();
    const auto output_of = [&](int layer) { return scratch + (First::IN + layer % 2 * HIDDEN); };
    Tile output = output_of(0);
    const auto store_gelu = [&](int i, int row, float x) { output(i, row) = 0.5f * x * (1 + erff(x * 0.70710678f)); };
    First::apply(weights, scratch, store_gelu);
#pragma unroll 1
    for (int layer = 1; layer < LAYERS; ++layer) {
      sync_workers();
      output = output_of(layer);
      Later::apply(weights + First::WEIGHTS + (layer - 1) * Later::WEIGHTS, output_of(layer - 1), store_gelu);
    }
    sync_workers();
    Last::apply(weights + LAST, output, [&](int i, int row, float velocity) { actions(i, row) = noise(i, row) + velocity; });
  }
};
