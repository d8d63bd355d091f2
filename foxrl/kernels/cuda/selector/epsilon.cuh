// Reference: plugins/selector/epsilon.py.
#pragma once
#include "selector/greedy.cuh"

struct Epsilon : Greedy {
  static DEVICE int choose(int best, int actions, float whether, float which, float epsilon) {
    return whether < epsilon ? int(which * actions) : best;
  }
};
