// Sums over a sliding window of rows, as products of matrices on tensor cores.
// Reference: Mamba2._windowed_sum in plugins/encoder/mamba2.py.
//
// A warp has a band of its own rows, and a term for each pair of one of those and another row within reach.
// The other rows come in blocks of eight. Of each block a lane has two, and so four terms.
#pragma once
#include "dense.cuh"

// It looks back, or else ahead at the rows whose windows hold its own.
template <int LENGTH, bool LOOKS_BACK>
struct Window {
  static constexpr int BEYOND = ceil_div(LENGTH - 1, BLOCK), BLOCKS = BAND / BLOCK + BEYOND, BEFORE = LOOKS_BACK ? BEYOND : 0;
  using Terms = float[BLOCKS][4];

  int band, row = band * BAND + 2 * quad(), first_other = band * BAND - BEFORE * BLOCK;
  Terms reach;  // an exponent: 0 within it, and minus infinity beyond

  DEVICE explicit Window(int band) : band(band) {
#pragma unroll
    for (int i = 0; i < 4 * BLOCKS; ++i) {
      const int ahead = (BLOCK * (i / 4 - BEFORE) + i % 2 * 4 - i % 4 / 2) + (in_quad() - 2 * quad());
      reach[i / 4][i % 4] = unsigned(LOOKS_BACK ? -ahead : ahead) < LENGTH ? 0 : -INFINITY;
    }
  }

  DEVICE bool has(int block) const { return LOOKS_BACK ? block >= BEFORE || first_other >= -BLOCK * block : block < BAND / BLOCK || first_other < ROWS - BLOCK * block; }

  // Each term becomes the dot product of its two rows.
  template <int FEATURES>
  DEVICE void dot(Tile own, Tile other, Terms& terms) const {
    const float* others = &other(2 * in_quad(), first_other + interleaved_quad());
#pragma unroll
    for (int i = 0; i < 4 * BLOCKS; ++i) terms[i / 4][i % 4] = 0;
#pragma unroll 2
    for (int k = 0; k < ceil_div(FEATURES, BLOCK); ++k) {
      const float4 own_part = operand<FEATURES>(own, k, row);
      const auto at = [&](int i, int n) { return has(n) && is_below<FEATURES, BLOCK>(2 * in_quad() + i) ? others[i * TILE_STRIDE + BLOCK * n] : 0; };
#pragma unroll
      for (int n = 0; n < BLOCKS; ++n) multiply_add(terms[n], own_part, {at(BLOCK * k, n), at(BLOCK * k + 1, n)});
    }
  }

  // Multiplies each term by 2 ^ (`of_later` at its later row + `of_earlier` at the earlier). Those out of reach become zero.
  DEVICE void weigh(const float* of_later, const float* of_earlier, Terms& terms) const {
    const float* others = (LOOKS_BACK ? of_earlier : of_later) + first_other + in_quad();
    const float2 own = pair_at((LOOKS_BACK ? of_later : of_earlier) + row);
#pragma unroll
    for (int n = 0; n < BLOCKS; ++n)
#pragma unroll
      for (int i = 0; i < 4; ++i)
        terms[n][i] *= fast_exp2((i / 2 ? own.y : own.x) + (has(n) ? others[BLOCK * n + i % 2 * 4] : -INFINITY) + reach[n][i]);
  }

  // `store(feature, own row, sum)` gets the other rows' values, each times its term.
  template <int FEATURES, class Store>
  DEVICE void sum(const Terms& terms, Tile values, Store store) const {
    const float* others = &values(quad(), first_other + in_quad());
#pragma unroll 2
    for (int block = 0; block < ceil_div(FEATURES, BLOCK); ++block) {
      const auto at = [&](int n, int half) {
        return has(n) && is_below<FEATURES, BLOCK>(BLOCK * block + quad()) ? others[BLOCK * (block * TILE_STRIDE + n) + 4 * half] : 0;
      };
      float sums[1][4] = {};
#pragma unroll
      for (int n = 0; n < BLOCKS; ++n) multiply_add(sums[0], {terms[n][0], terms[n][2], terms[n][1], terms[n][3]}, {at(n, 0), at(n, 1)});
      store_sums<FEATURES>(sums, block, row, store);
    }
  }

  // Of the lanes' parts of a sum for each of their two rows.
  DEVICE void store_totals(const float (&parts)[2], float* totals) const {
    const float first = sum_of_quad(parts[0]), second = sum_of_quad(parts[1]);
    if (in_quad() < 2) totals[row + in_quad()] = in_quad() ? second : first;
  }
};
