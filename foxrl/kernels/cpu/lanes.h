// A vector of floats, as wide as the processor's, with a row in each lane. The functions keep NaN, so that divergence shows.
#pragma once
#include <math.h>
#include <string.h>

#if defined(__AVX512F__)
constexpr int LANES = 16;
#elif defined(__AVX2__)
constexpr int LANES = 8;
#else
constexpr int LANES = 4;
#endif

using Index = long long;
using Lanes = float __attribute__((vector_size(4 * LANES)));
using Ints = int __attribute__((vector_size(4 * LANES)));
using Bits = unsigned __attribute__((vector_size(4 * LANES)));

#define INLINE inline __attribute__((always_inline))

template <class Number>
INLINE Number min(Number x, Number most) { return x > most ? most : x; }
template <class Number>
INLINE Number max(Number x, Number least) { return x < least ? least : x; }

INLINE Lanes all(float value) { return value - Lanes{}; }
INLINE Lanes clamp(Lanes x, float least, float most) { return min(max(x, all(least)), all(most)); }
INLINE Lanes floats(Ints whole) { return __builtin_convertvector(whole, Lanes); }

INLINE Lanes load(const float* unaligned) {
  Lanes values;
  memcpy(&values, unaligned, sizeof values);
  return values;
}

// In pairs, since a chain of additions would wait for each.
INLINE float sum(Lanes x) {
  using Quad = float __attribute__((vector_size(16)));
  Quad quads[LANES / 4];
  memcpy(quads, &x, sizeof x);
  for (int i = 1; i < LANES / 4; ++i) quads[0] += quads[i];
  return (quads[0][0] + quads[0][2]) + (quads[0][1] + quads[0][3]);
}

INLINE Lanes sqrt(Lanes x) {
  for (int lane = 0; lane < LANES; ++lane) x[lane] = sqrtf(x[lane]);
  return x;
}

INLINE Lanes exp(Lanes x) {
  constexpr float MOST_OCTAVES = 60;  // products of smaller numbers would be subnormal, and slow
  constexpr float ROUNDER = 3 << 22;  // a sum with it has a whole number in its last bits
  const Lanes octaves = clamp(x * 1.44269504f, -MOST_OCTAVES, MOST_OCTAVES), rounded = octaves + ROUNDER, part = octaves - (rounded - ROUNDER);
  const Lanes series = 1 + part * (0.693147181f + part * (0.240226507f + part * (0.0555041087f + part * (0.00961812911f +
                       part * (0.00133335581f + part * 0.000154035304f)))));
  return series * Lanes((Bits(rounded) + 127) << 23);
}

// For x from -0.3 to 1. It is twice the atanh of x / (2 + x).
INLINE Lanes log_one_plus(Lanes x) {
  const Lanes ratio = x / (2 + x), square = ratio * ratio;
  Lanes series{};
  for (int power = 13; power > 0; power -= 2) series = series * square + 1.f / power;
  return 2 * ratio * series;
}

INLINE Lanes log(Lanes x) {
  constexpr unsigned ROOT_OF_HALF = 0x3f3504f3;
  const Ints octaves = Ints(Bits(x) - ROOT_OF_HALF) >> 23;
  return x == x ? 0.693147181f * floats(octaves) + log_one_plus(Lanes(Bits(x) - (Bits(octaves) << 23)) - 1) : x;
}

INLINE Lanes sigmoid(Lanes x) { return 1 / (1 + exp(-x)); }
INLINE Lanes silu(Lanes x) { return x / (1 + exp(-x)); }
INLINE Lanes silu_slope(Lanes x, Lanes sigmoid_of_x) { return sigmoid_of_x * (1 + x * (1 - sigmoid_of_x)); }
INLINE Lanes softplus(Lanes x) { return max(x, all(0)) + log_one_plus(exp(min(x, -x))); }
