// Clips, steps, averages and copies the target. One thread serves one weight of one member.
// Reference: Learner.update in learn/learner.py, with torch's AdamW and SGD.
#pragma once
#include "training.cuh"

extern "C" __global__ void optimise(Regime regime, Round round, Weights weights, int update) {
  constexpr float BETA_1 = 0.9f, BETA_2 = 0.999f, LOG_BETA_1 = -0.105360516f, LOG_BETA_2 = -0.00100050033f, EPSILON = 1e-8f;
  const int member = blockIdx.y;
  const Agenda agenda = round.agenda[member];
  if (agenda.idle || thread_index() >= TRAINED_WEIGHTS) return;
  const long long i = 1LL * member * ALL_WEIGHTS + thread_index(), count = agenda.round * regime.updates + update + 1;
  const float average = weights.average[i], rows = round.of(member, update, regime).rows;
  const float gradient = clamp(weights.gradient[i] / rows, -agenda.grad_clip, agenda.grad_clip);
  float weight = weights.online[i] * (1 - agenda.lr * agenda.weight_decay);
  if (regime.is_adam) {
    const float first = BETA_1 * weights.first_moment[i] + 0.1f * gradient;
    const float second = BETA_2 * weights.second_moment[i] + 0.001f * gradient * gradient;
    weights.first_moment[i] = first, weights.second_moment[i] = second;
    weight -= agenda.lr * first / -expm1f(count * LOG_BETA_1) / (sqrtf(second / -expm1f(count * LOG_BETA_2)) + EPSILON);
  } else {
    weight -= agenda.lr * gradient;
  }
  weights.gradient[i] = 0;
  weights.online[i] = weight;
  const float rate = fmaxf(agenda.averaging, 1.f / count);
  weights.average[i] = weight - (1 - rate) * (weight - average);
  if (count % agenda.target_every == 0) weights.target[i] = weight;
}
