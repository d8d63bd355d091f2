// Noise on a head's weights. Reference: HeadNoise in learn/noise.py.
// Composed with the sizes of packed_sizes in learn/packing.py, and with FACTORS, which is zero if there is no noise.
#pragma once
#include "sim/core/rng.h"
#include "tile.cuh"

constexpr int NOISE_STARTS = 1 << 16;

// After a network's settings come each head weight's sigma, and the places of its two factors.
struct Noise {
  static constexpr int SIGMA = ENCODER_WEIGHTS + HEAD_WEIGHTS + HEAD_SETTINGS, LEFT = SIGMA + HEAD_WEIGHTS, RIGHT = LEFT + HEAD_WEIGHTS;
  const float* network;

  // The first is one, for biases.
  static DEVICE float factor(float draw, int place) {
    if (place == 0) return 1;
    const float normal = CounterRng{0, int(draw * NOISE_STARTS) + place, 0}.normal(0);
    return normal < 0 ? -sqrtf(-normal) : sqrtf(normal);
  }

  // Of the head's i-th weight.
  template <class Factor>
  DEVICE float unit(int i, Factor factor_at) const { return factor_at(int(network[LEFT + i])) * factor_at(int(network[RIGHT + i])); }
  template <class Factor>
  DEVICE float weight(int i, Factor factor_at) const { return network[ENCODER_WEIGHTS + i] + network[SIGMA + i] * unit(i, factor_at); }

  // By all workers. The copy takes the head's weights and settings, and then the factors. The caller synchronises.
  static constexpr int COPY = FACTORS ? HEAD_WEIGHTS + HEAD_SETTINGS + PADDED<FACTORS> : 0;
  DEVICE void copy_head(float draw, float* copy) const {
    float* const factors = copy + HEAD_WEIGHTS + HEAD_SETTINGS;
    for (int i = thread_in_block(); i < FACTORS; i += LANES * WORKERS) factors[i] = factor(draw, i);
    sync_workers();
#pragma unroll 4
    for (int i = thread_in_block(); i < HEAD_WEIGHTS + HEAD_SETTINGS; i += LANES * WORKERS)
      copy[i] = i < HEAD_WEIGHTS ? weight(i, [&](int place) { return factors[place]; }) : network[ENCODER_WEIGHTS + i];
  }
};
