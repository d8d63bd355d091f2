// Reference: plugins/encoder/identity.py.
#pragma once
#include "tile.cuh"

template <int IN>
struct Identity {
  static constexpr int WIDTH = IN, WEIGHTS = 0, SCRATCH = 0, MEMORY = 0;

  static DEVICE void step(const float*, Column observation, Column features, Column, Column, int) {
    for (int i = worker(); i < IN; i += WORKERS) features[i] = observation[i];
  }
};
