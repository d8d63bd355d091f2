// Counter-based random numbers, so that every engine draws the same, and a resumed run needs no generator's state.
#pragma once
#include "portable.h"

// The draws of one step of one episode. Steps are below 2^24, and the indices of uniform draws below 2^8.
struct CounterRng {
  using Bits = unsigned long long;
  long long key;
  int episode, step;

  // SplitMix64.
  DEVICE Bits bits(int index) const {
    Bits bits = key + (Bits(episode) << 32 | Bits(step) << 8 | Bits(index)) * 0x9E3779B97F4A7C15ull;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
    return bits ^ bits >> 31;
  }

  // Uniform in [0, 1).
  DEVICE float operator[](int index) const { return float(unsigned(bits(index) >> 40)) / (1 << 24); }

  // By Box and Muller. It keys a stream of its own, so the index has no limit.
  DEVICE float normal(int index) const {
    const Bits pair = CounterRng{(long long)bits(0), index, 0}.bits(0);
    const Real radius = sqrt(-2 * log(Real(unsigned(pair >> 40) + 1) / (1 << 24)));
    return radius * cos(Real(6.283185307179586) / (1 << 24) * unsigned(pair & ((1 << 24) - 1)));
  }

  DEVICE float draw(int index, bool is_normal) const { return is_normal ? normal(index) : (*this)[index]; }
  DEVICE long long below(long long count) const { return bits(0) % Bits(count); }
};
