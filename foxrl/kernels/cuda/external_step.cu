// The two ends of a step whose environment runs on the host. One thread serves one episode.
// Reference: ForeignCpuEngine.actor in learn/engines/external.py. Composed with: INPUTS, DRAWS, ACTION_WIDTH.
#include "sim/core/params.h"
#include "sim/core/rng.h"
#include "tile.cuh"

// All of it lies in mapped-pinned host memory.
struct Mailbox {
  Control* control;
  const int* step;
  const float* observations;
  float* actions;
  long long episodes;
};

extern "C" __global__ void collect(Mailbox mailbox, float* observations, float* draws, float* exploration) {
  const int episode = thread_index();
  if (episode >= mailbox.episodes) return;
  const long long first = 1LL * episode * INPUTS;
  for (int i = 0; i < INPUTS; ++i) observations[first + i] = mailbox.observations[first + i];
  const Draws own{mailbox.control->key, episode, *mailbox.step};
  for (int i = 0; i < DRAWS; ++i) draws[1LL * episode * DRAWS + i] = own.draw(i, CONTINUOUS);
  if (episode == 0) *exploration = mailbox.control->exploration;
}

extern "C" __global__ void deliver(Mailbox mailbox, const float* actions, const float* output_sums) {
  const int episode = thread_index();
  if (episode >= mailbox.episodes) return;
  for (int i = episode * ACTION_WIDTH; i < (episode + 1) * ACTION_WIDTH; ++i) mailbox.actions[i] = actions[i];
  if (!isfinite(output_sums[episode])) mailbox.control->non_finite = 1;
}
