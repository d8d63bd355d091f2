// Reference: c51_target in learn/losses.py. One thread for each transition, so the sums need no atomics.
#include "targets.cuh"

DEVICE int best_action(const float* logits, const float* support, int actions, int atoms) {
  int best = 0;
  float best_mean = -INFINITY;
  for (int action = 0; action < actions; ++action) {
    const float mean = Softmax(logits + action * atoms, atoms).mean(support);
    if (mean > best_mean) best = action, best_mean = mean;
  }
  return best;
}

extern "C" __global__ void c51_target(const float* logits_next, const float* logits_chooser, const float* reward,
                                      const float* discount, const float* support, float knee, int count,
                                      int actions, int atoms, float* target) {
  const int n = thread_index();
  if (n >= count) return;
  const long long row = 1LL * n * actions * atoms;
  const int best = best_action(logits_chooser + row, support, actions, atoms), last = atoms - 1;
  const Softmax next(logits_next + row + best * atoms, atoms);
  float* projected = target + 1LL * n * atoms;
  for (int atom = 0; atom < atoms; ++atom) projected[atom] = 0;
  for (int atom = 0; atom < atoms; ++atom) {
    const float moved = reward[n] + discount[n] * support[atom];
    const Landing landing(moved, knee, support[0], last / (support[last] - support[0]), atoms);
    const float mass = next.chance(atom), upper_mass = mass * (landing.place - landing.below);
    projected[landing.below] += mass - upper_mass;
    projected[landing.below + 1] += upper_mass;
  }
}
