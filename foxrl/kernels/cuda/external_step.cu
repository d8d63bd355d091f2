// The two ends of a step whose environment runs on the host. One thread serves one episode.
// Reference: ExternalCpuEngine.actor in learn/engines/external.py. Composed with: INPUTS, DRAWS, ACTION_WIDTH.
#include "sim/core/params.h"
#include "sim/core/rng.h"
#include "tile.cuh"

// All of it lies in mapped-pinned host memory.
struct PinnedBuffers {
  SimParams* params;
  const int* step;
  const float* observations;
  float* actions;
  long long episodes;
};

extern "C" __global__ void read_observations(PinnedBuffers pinned, float* observations, float* draws, float* exploration) {
  const int episode = thread_index();
  if (episode >= pinned.episodes) return;
  const long long first = 1LL * episode * INPUTS;
  for (int i = 0; i < INPUTS; ++i) observations[first + i] = pinned.observations[first + i];
  const CounterRng rng{pinned.params->key, episode, *pinned.step};
  for (int i = 0; i < DRAWS; ++i) draws[1LL * episode * DRAWS + i] = rng.draw(i, CONTINUOUS);
  if (episode == 0) *exploration = pinned.params->exploration;
}

extern "C" __global__ void write_actions(PinnedBuffers pinned, const float* actions, const float* output_sums) {
  const int episode = thread_index();
  if (episode >= pinned.episodes) return;
  for (int i = episode * ACTION_WIDTH; i < (episode + 1) * ACTION_WIDTH; ++i) pinned.actions[i] = actions[i];
  if (!isfinite(output_sums[episode])) pinned.params->non_finite = 1;
}
