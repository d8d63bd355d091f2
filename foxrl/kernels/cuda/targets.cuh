// The arithmetic of one transition's target. Reference: munchausen_target and c51_target in learn/dqn/losses.py.
#pragma once
#include "softmax.cuh"

struct Munchausen {
  float alpha, tau, floor;

  template <class Values>
  DEVICE float target(Values q_t, Values q_next, Values q_chooser, int actions, int action, float reward, float discount) const {
    const float bonus = tau * Softmax(q_t, actions, tau).log_chance(action);
    const Softmax policy(q_chooser, actions, tau);
    float soft_value = 0;
    for (int a = 0; a < actions; ++a) soft_value += policy.chance(a) * (q_next[a] - tau * policy.log_chance(a));
    return reward + alpha * clamp(bonus, floor, 0) + discount * soft_value;
  }
};

DEVICE float compress_losses(float value, float knee) {
  const float squared = knee * (-2 * value - knee), compressed = -squared * rsqrtf(squared);  // sqrtf would branch
  return value < -knee ? compressed : value;
}

// Where a return lies among the atoms: between `below` and the next.
struct AtomProjection {
  float place;
  int below;

  DEVICE AtomProjection(float moved, float lowest, float atoms_a_unit, int atoms) {
    place = clamp((moved - lowest) * atoms_a_unit, 0, atoms - 1);
    below = place >= 1 ? min(int(place), atoms - 2) : 0;
  }
};
