// Reference: plugins/controller/none.py. A controller is a struct of doubles, and these two come first.
#pragma once
#include "tile.cuh"

struct NoController {
  double threshold, attenuation;

  template <class ResultOf>
  DEVICE void update(double, ResultOf, int) {}
};
