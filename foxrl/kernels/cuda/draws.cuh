// Counter-based random numbers. Reference: sim/draws.py, matched exactly but for the rounding of `normal`.
#pragma once
#include "tile.cuh"

// The draws of one step of one episode.
struct Draws {
  using Bits = unsigned long long;
  long long key;
  int episode, step;

  DEVICE Bits bits(int index) const {
    Bits bits = key + (Bits(episode) << 32 | Bits(step) << 8 | Bits(index)) * 0x9E3779B97F4A7C15ull;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
    return bits ^ bits >> 31;
  }
  DEVICE float operator[](int index) const { return float(unsigned(bits(index) >> 40)) / (1 << 24); }
  DEVICE float normal(int index) const {
    const Bits own = Draws{(long long)bits(0), index, 0}.bits(0);
    const float radius = sqrtf(-2 * logf(float(unsigned(own >> 40) + 1) / (1 << 24)));
    return radius * cosf(6.28318531f / (1 << 24) * unsigned(own & (1 << 24) - 1));
  }
  DEVICE float for_acting(int index) const { return CONTINUOUS ? normal(index) : (*this)[index]; }
  DEVICE long long below(long long count) const { return bits(0) % Bits(count); }
};
