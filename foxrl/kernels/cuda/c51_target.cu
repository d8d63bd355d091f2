// Reference: c51_target in learn/dqn/losses.py. One thread for each transition, so the sums need no atomics.
#include "targets.cuh"

extern "C" __global__ void c51_target(const float* logits_next, const float* reward, const float* discount, const float* support,
                                      float knee, int count, int atoms, float* target) {
  const int n = thread_index(), last = atoms - 1;
  if (n >= count) return;
  const Softmax next(logits_next + 1LL * n * atoms, atoms);
  float* projected = target + 1LL * n * atoms;
  for (int atom = 0; atom < atoms; ++atom) projected[atom] = 0;
  for (int atom = 0; atom < atoms; ++atom) {
    const float moved = reward[n] + discount[n] * support[atom];
    const AtomProjection landing(moved, knee, support[0], last / (support[last] - support[0]), atoms);
    const float mass = next.chance(atom), upper_mass = mass * (landing.place - landing.below);
    projected[landing.below] += mass - upper_mass;
    projected[landing.below + 1] += upper_mass;
  }
}
