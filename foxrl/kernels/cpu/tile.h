// Tables of [features][rows], and the memory that they are cut from. Rows are episodes when playing, and steps when learning.
#pragma once
#include "lanes.h"

constexpr int BAND = 2 * LANES;  // rows come in multiples of it
constexpr int LINE = 16;         // floats in a cache line

INLINE int padded(int count, int multiple = BAND) { return (count + multiple - 1) / multiple * multiple; }

struct Tile {
  float* first;
  Index stride;

  INLINE float& at(int feature, int row) const { return first[feature * stride + row]; }
  INLINE Lanes& operator()(int feature, int row) const { return reinterpret_cast<Lanes&>(at(feature, row)); }
  INLINE Lanes unaligned(int feature, int row) const { return load(&at(feature, row)); }
  INLINE Tile operator+(int features) const { return {first + features * stride, stride}; }
};

// `visit(feature, row)` gets each vector once.
template <class Visit>
INLINE void each_cell(int features, int rows, Visit visit) {
  for (int feature = 0; feature < features; ++feature)
    for (int row = 0; row < rows; row += LANES) visit(feature, row);
}

inline void clear(Tile tile, int features, int rows) {
  for (int i = 0; i < features; ++i) memset(&tile.at(i, 0), 0, rows * sizeof(float));
}

// Row n of `to` becomes row `places[n]` of `from`. The rest of the last band is zero.
inline void gather(Tile from, int features, const int* places, int count, Tile to) {
  for (int i = 0; i < features; ++i) {
    if (count % BAND) to(i, padded(count) - BAND) = to(i, padded(count) - LANES) = Lanes{};
    for (int n = 0; n < count; ++n) to.at(i, n) = from.at(i, places[n]);
  }
}

// The gradient of `gather`.
inline void scatter_add(Tile from, int features, const int* places, int count, Tile to) {
  for (int i = 0; i < features; ++i)
    for (int n = 0; n < count; ++n) to.at(i, places[n]) += from.at(i, n);
}

// Python's array. If `needed` comes to more than `floats`, a call does nothing, and is made again with enough.
struct Workspace {
  float* first;
  long long floats, needed;
};

struct Arena {
  Workspace& workspace;

  explicit Arena(Workspace& workspace) : workspace(workspace) { workspace.needed = 0; }
  bool suffices() const { return workspace.needed <= workspace.floats; }

  float* floats(Index count) {
    const Index offset = workspace.needed;
    workspace.needed += (count + LINE - 1) / LINE * LINE;
    return workspace.first + (suffices() ? offset : 0);
  }

  int* ints(Index count) { return reinterpret_cast<int*>(floats(count)); }

  // Each feature's rows have a margin of zeros on both sides.
  Tile tile(int features, int rows, int margin = 0) {
    margin = padded(margin, LINE);
    const Index stride = padded(rows + margin, LINE) | LINE;  // an odd count of lines spreads a column over the cache
    float* const first = floats(features * stride + margin);
    if (!suffices()) return {first, 0};
    for (int i = 0; margin && i <= features; ++i)
      for (Index at = i ? margin + rows - stride : 0; at < margin; at += LANES) reinterpret_cast<Lanes&>(first[i * stride + at]) = Lanes{};
    return {first + margin, stride};
  }
};
