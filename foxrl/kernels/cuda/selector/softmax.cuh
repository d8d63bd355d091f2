// Reference: plugins/selector/softmax.py.
#pragma once
#include "selector/greedy.cuh"

struct SoftmaxChoice : Greedy {
  template <class Returns>
  static DEVICE float score(const Returns& returns, float draw) { return returns.value - logf(-logf(draw)); }
};
