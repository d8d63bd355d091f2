// Reference: c51_loss in learn/dqn/losses.py, and its gradient by autograd. One thread for each transition.
#include "softmax.cuh"

DEVICE float mean_of(const float* mass, const float* support, int atoms) {
  float mean = 0;
  for (int atom = 0; atom < atoms; ++atom) mean += mass[atom] * support[atom];
  return mean;
}

extern "C" __global__ void c51_loss(const float* logits, const long long* action, const float* targets,
                                    const float* support, float mean_weight, int count, int actions, int atoms,
                                    float* loss) {
  const int n = thread_index();
  if (n >= count) return;
  const Softmax taken(logits + (1LL * n * actions + action[n]) * atoms, atoms);
  const float* target = targets + 1LL * n * atoms;
  const float error = taken.mean(support) - mean_of(target, support, atoms);
  float cross_entropy = 0;
  for (int atom = 0; atom < atoms; ++atom) cross_entropy -= target[atom] * taken.log_chance(atom);
  loss[n] = cross_entropy + mean_weight * error * error;
}

// It writes only the action taken, into a gradient that starts at zero. The target's mass must sum to one.
extern "C" __global__ void c51_loss_gradient(const float* logits, const long long* action, const float* targets,
                                             const float* support, float mean_weight, const float* loss_gradient,
                                             int count, int actions, int atoms, float* gradient) {
  const int n = thread_index();
  if (n >= count) return;
  const long long row = (1LL * n * actions + action[n]) * atoms;
  const Softmax taken(logits + row, atoms);
  const float* target = targets + 1LL * n * atoms;
  const float mean = taken.mean(support), pull = 2 * mean_weight * (mean - mean_of(target, support, atoms));
  for (int atom = 0; atom < atoms; ++atom) {
    const float chance = taken.chance(atom);
    gradient[row + atom] = loss_gradient[n] * (chance - target[atom] + pull * chance * (support[atom] - mean));
  }
}
