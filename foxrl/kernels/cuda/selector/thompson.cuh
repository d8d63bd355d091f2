// Reference: plugins/selector/thompson.py.
#pragma once
#include "selector/greedy.cuh"

struct Thompson : Greedy {
  template <class Returns>
  static DEVICE float score(const Returns& returns, float draw) { return returns.quantile(draw); }
};
