// One action's value. Reference: Scalar.forward in plugins/head/scalar.py.
#pragma once
#include "dense.cuh"

template <int IN>
struct Scalar {
  using Layer = Dense<IN, 1>;
  static constexpr int SHARED_WEIGHTS = 0, ACTION_WEIGHTS = Layer::WEIGHTS;
  float mean;

  DEVICE Scalar(const float* weights, Column features, int action) {
    float outputs[4];
    Layer::all(weights + action * ACTION_WEIGHTS, features, outputs);
    mean = outputs[0];
  }
};
