// Reference: torch.optim.AdamW, with its usual betas.
#pragma once
#include "tile.cuh"

// What the `count`-th update takes from a weight, for a rate of one.
DEVICE float adam_step(float gradient, float& first_moment, float& second_moment, long long count) {
  constexpr float BETA_1 = 0.9f, BETA_2 = 0.999f, LOG_BETA_1 = -0.105360516f, LOG_BETA_2 = -0.00100050033f, EPSILON = 1e-8f;
  const float first = BETA_1 * first_moment + 0.1f * gradient, second = BETA_2 * second_moment + 0.001f * gradient * gradient;
  first_moment = first, second_moment = second;
  return first / -expm1f(count * LOG_BETA_1) / (sqrtf(second / -expm1f(count * LOG_BETA_2)) + EPSILON);
}
