// Reference: munchausen_target in learn/dqn/losses.py. One thread for each transition.
#include "targets.cuh"

extern "C" __global__ void munchausen_target(const float* q_t, const float* q_next, const float* q_chooser,
                                             const long long* action, const float* reward, const float* discount,
                                             float alpha, float tau, float floor, int count, int actions,
                                             float* target) {
  const int n = thread_index();
  if (n >= count) return;
  const long long row = 1LL * n * actions;
  target[n] = Munchausen{alpha, tau, floor}.target(q_t + row, q_next + row, q_chooser + row, actions, action[n], reward[n], discount[n]);
}
