// Reference: plugins/encoder/identity.py.
#pragma once
#include "learning.cuh"

template <int IN>
struct Identity {
  static constexpr int WIDTH = IN, WEIGHTS = 0, SCRATCH = 0, MEMORY = 0;

  static DEVICE void step(const float*, Tile observation, Tile features, Tile, Memory, int) {
    each_cell<IN>([&](int i, int row) { features(i, row) = observation(i, row); });
  }
};

template <int IN>
struct Learning<Identity<IN>> {
  static constexpr int KEPT = 0, SCRATCH = 0;

  static DEVICE void forward(const float* weights, Tile observations, Tile features, Tile kept) {
    Identity<IN>::step(weights, observations, features, kept, {}, 0);
  }
  static DEVICE void backward(const float*, Sums, Tile, Tile, Tile, Tile, Tile) {}
};
