// Reference: plugins/selector/greedy.py. Other selectors replace one of its two halves.
#pragma once
#include "tile.cuh"

struct Greedy {
  // What ranks one action, given its returns and its own uniform draw.
  template <class Returns>
  static DEVICE float score(const Returns& returns, float) { return returns.value; }

  // The action to play, given the best-ranked one, the number of actions, two more draws and the exploration.
  static DEVICE int choose(int best, int, float, float, float) { return best; }
};
