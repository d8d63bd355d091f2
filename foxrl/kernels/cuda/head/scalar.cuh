// Reference: LinearHead.forward in plugins/head/linear.py.
#pragma once
#include "dense.cuh"

template <int IN, int ACTIONS>
struct Scalar {
  using Layer = Dense<IN, ACTIONS>;
  static constexpr int WEIGHTS = Layer::WEIGHTS;

  struct Returns {
    static constexpr bool leads = true;
    float mean, value = mean;
  };

  template <class Visit>
  static DEVICE void each_action(const float* weights, Tile features, Visit visit) {
    Layer::apply(weights, features, [&](int action, int row, float value) { visit(action, row, Returns{value}); });
  }
};
