// Reference: munchausen_target in learn/losses.py. One thread for each transition.
#include "softmax.cuh"

extern "C" __global__ void munchausen_target(const float* q_t, const float* q_next, const float* q_chooser,
                                             const long long* action, const float* reward, const float* discount,
                                             float alpha, float tau, float floor, int count, int actions,
                                             float* target) {
  const int n = thread_index();
  if (n >= count) return;
  const long long row = 1LL * n * actions;
  const float bonus = tau * Softmax(q_t + row, actions, tau).log_chance(action[n]);
  const Softmax policy(q_chooser + row, actions, tau);
  float soft_value = 0;
  for (int a = 0; a < actions; ++a) soft_value += policy.chance(a) * (q_next[row + a] - tau * policy.log_chance(a));
  target[n] = reward[n] + alpha * clamp(bonus, floor, 0) + discount[n] * soft_value;
}
