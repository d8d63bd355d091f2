// The loops over every cell of a table. market/table/ calls these, and words what they find.
#pragma once
#include <math.h>

#include "records.h"

constexpr long long MOST_PRICE = 9000000000;
constexpr long long MOST_SIZE = 1000000000000000000;

// What is wrong with a price and its size.
enum CellFault { SOUND, BAD_SIZE, HIGH_PRICE, NO_PRICE, NO_SIZE, FINE_PRICE };

inline Index nearest(double value) { return Index(value + copysign(0.5, value)); }

// The decimal that a float stands for. Beyond 14 digits it holds only the noise of arithmetic.
inline Index in_nano(double price) {
  if (fabs(price) < 1e5) return nearest(price * NANO);
  Index unit = 10;
  double scale = 1e8;
  for (double limit = 1e6; fabs(price) >= limit; limit *= 10) unit *= 10, scale /= 10;
  return nearest(price * scale) * unit;
}

// Blank cells are NaN, and become zero. Vendors mark an empty level by a price of zero, whatever its size.
inline CellFault read_cells(double price, double size, bool is_quote, Index& nano, double& amount) {
  if (!(size >= 0 && size < MOST_SIZE && fabs(price) < MOST_PRICE)) {
    nano = 0, amount = 0;
    if (size < 0 || size >= MOST_SIZE) return BAD_SIZE;
    if (isnan(price)) return size > 0 ? NO_PRICE : SOUND;
    if (isnan(size)) return price != 0 ? NO_SIZE : SOUND;
    return size > 0 ? HIGH_PRICE : SOUND;
  }
  nano = in_nano(price), amount = nano || !is_quote ? size : 0;
  return is_quote && size > 0 && fabs(price * NANO - nano) > 0.05 + 1e-4 * fabs(price) ? FINE_PRICE : SOUND;
}

// Up to what arithmetic in floats leaves in a size: a share of a lot, and a share of the size.
inline double slack_of(double lots) { return 1e-7 * min(lots, 1.) + 2e-15 * lots; }

// `rounding` is +1 for up and -1 for down. The result is false if any size needed it.
inline bool to_lots(const double* sizes, Index count, double lots_a_unit, Index rounding, Index* lots) {
  bool are_whole = true;
  for (Index at = 0; at < count; ++at) {
    const double exact = min(sizes[at] * lots_a_unit, 4. * MOST_SIZE);
    lots[at] = Index(exact + 0.5);
    const double error = exact - lots[at];
    if (fabs(error) > slack_of(exact) && sizes[at] >= 0.5e-12) are_whole = false, lots[at] += rounding * (rounding * error > 0);
  }
  return are_whole;
}

// Prices and lots are [depth, side, rows].
inline void write_book(const Index* prices, const Index* lots, Index depths, Index rows, Mbp10& book) {
  for (Index depth = 0; depth < depths; ++depth)
    for (int side = BID; side <= ASK; ++side, prices += rows, lots += rows) {
      book.levels[depth].price[side] = *lots ? *prices : UNDEFINED_PRICE;
      book.levels[depth].size[side] = min<Index>(*lots, MAX_LOTS);
    }
}
