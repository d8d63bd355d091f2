// One action's distribution, held in registers. Reference: values and quantile in plugins/head/c51.py.
#pragma once
#include "dense.cuh"

template <int IN, int ATOMS>
struct C51 {
  using Layer = Dense<IN, ATOMS>;
  static constexpr int SHARED_WEIGHTS = PADDED<ATOMS>, ACTION_WEIGHTS = Layer::WEIGHTS;
  const float* support;
  float cumulative[PADDED<ATOMS>];  // not normalised
  float mean;

  DEVICE C51(const float* weights, Column features, int action) : support(weights) {
    float (&logits)[PADDED<ATOMS>] = cumulative;
    Layer::all(weights + SHARED_WEIGHTS + action * ACTION_WEIGHTS, features, logits);
    float top = logits[0], total = 0, moment = 0;
#pragma unroll
    for (int atom = 1; atom < ATOMS; ++atom) top = fmaxf(top, logits[atom]);
#pragma unroll
    for (int atom = 0; atom < ATOMS; ++atom) {
      const float mass = fast_exp(logits[atom] - top);
      moment += mass * support[atom];
      cumulative[atom] = total += mass;
    }
    mean = moment / total;
  }

  DEVICE float quantile(float level) const {
    const float mass = level * cumulative[ATOMS - 1];
    int below = 0;
#pragma unroll
    for (int atom = 0; atom < ATOMS - 1; ++atom) below += cumulative[atom] <= mass;
    return support[below];
  }
};
