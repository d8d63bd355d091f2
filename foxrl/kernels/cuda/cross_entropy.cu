// Reference: cross_entropy in learn/losses.py, and its gradient by autograd.
#include "softmax.cuh"

// One thread for each transition.
extern "C" __global__ void cross_entropy(const float* logits, const long long* action, const float* target,
                                         int count, int actions, int atoms, float* loss) {
  const int n = thread_index();
  if (n >= count) return;
  const Softmax taken(logits + (1LL * n * actions + action[n]) * atoms, atoms);
  float sum = 0;
  for (int atom = 0; atom < atoms; ++atom) sum -= target[1LL * n * atoms + atom] * taken.log_chance(atom);
  loss[n] = sum;
}

// It writes only the action taken, into a gradient that starts at zero. The target's mass must sum to one.
extern "C" __global__ void cross_entropy_gradient(const float* logits, const long long* action, const float* target,
                                                  const float* loss_gradient, int count, int actions, int atoms,
                                                  float* gradient) {
  const int n = thread_index();
  if (n >= count) return;
  const long long row = (1LL * n * actions + action[n]) * atoms;
  const Softmax taken(logits + row, atoms);
  for (int atom = 0; atom < atoms; ++atom)
    gradient[row + atom] = loss_gradient[n] * (taken.chance(atom) - target[1LL * n * atoms + atom]);
}
