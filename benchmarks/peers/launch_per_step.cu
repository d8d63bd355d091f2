// The pattern of foxrl's predecessor, in native code: one episode at a time, the market on the host, and for each step
// two launches and a wait. After each episode, one SGD step on its Munchausen targets, as `experiment=smoke` takes.
#include <algorithm>
#include <cmath>
#include <random>

constexpr int INPUTS = 14, MARKET_INPUTS = 8, ACTIONS = 9, HORIZON = 600, WEIGHTS = ACTIONS * (INPUTS + 1), TARGET_EVERY = 10;
constexpr float COST_TICKS = 0.75f, REWARD_SCALE = 1000, GAMMA = 0.99f, ALPHA = 0.9f, TAU = 0.03f, LR = 1e-4f;

struct Episode {
  float observations[HORIZON][INPUTS], result;
  int actions[HORIZON];
};

__device__ float value(const float* weights, const float* observation, int action) {
  float sum = weights[ACTIONS * INPUTS + action];
  for (int i = 0; i < INPUTS; ++i) sum += weights[action * INPUTS + i] * observation[i];
  return sum;
}

__device__ float soft_value(const float* weights, const float* observation) {
  float values[ACTIONS], top = -INFINITY, total = 0;
  for (int action = 0; action < ACTIONS; ++action) top = fmaxf(top, values[action] = value(weights, observation, action));
  for (float own : values) total += expf((own - top) / TAU);
  return top + TAU * logf(total);
}

__global__ void score(const float* weights, const float* observation, float* values) {
  __shared__ float seen[INPUTS];  // one read of host memory
  if (threadIdx.x < INPUTS) seen[threadIdx.x] = observation[threadIdx.x];
  __syncthreads();
  if (threadIdx.x < ACTIONS) values[threadIdx.x] = value(weights, seen, threadIdx.x);
}

__global__ void select_action(const float* values, int random_action, int* action) {
  int best = 0;
  for (int other = 1; other < ACTIONS; ++other) best = values[other] > values[best] ? other : best;
  *action = random_action < 0 ? best : random_action;
}

__global__ void learn(float* online, float* target, const Episode* on_host, bool copies) {
  __shared__ Episode episode;
  __shared__ float gradient[WEIGHTS];
  const int step = threadIdx.x;
  for (int i = step; i < sizeof(Episode) / 4; i += HORIZON) reinterpret_cast<int*>(&episode)[i] = reinterpret_cast<const int*>(on_host)[i];
  if (step < WEIGHTS) gradient[step] = 0;
  __syncthreads();
  const float* seen = episode.observations[step];
  const int action = episode.actions[step];
  const float taken = value(online, seen, action), bonus = fmaxf(taken - soft_value(online, seen), -1);
  const float ahead = step + 1 < HORIZON ? GAMMA * soft_value(target, seen + INPUTS) : episode.result / REWARD_SCALE;
  const float error = (taken - ALPHA * bonus - ahead) / HORIZON;
  for (int i = 0; i < INPUTS; ++i) atomicAdd(gradient + action * INPUTS + i, error * seen[i]);
  atomicAdd(gradient + ACTIONS * INPUTS + action, error);
  __syncthreads();
  if (step >= WEIGHTS) return;
  online[step] -= LR * fminf(fmaxf(gradient[step], -1), 1);
  if (copies) target[step] = online[step];
}

// `after` is the position that follows each position and action. It leaves the trained weights and the last episode.
extern "C" int train(const float* features, const float* moves, const int* after, const int* starts, int episodes, float* weights,
                     Episode* last) {
  float* online;
  Episode* episode;
  cudaMalloc(&online, (2 * WEIGHTS + ACTIONS) * sizeof(float));
  if (cudaHostAlloc(&episode, sizeof(Episode), cudaHostAllocMapped)) return cudaGetLastError();
  float *target = online + WEIGHTS, *values = target + WEIGHTS;
  for (float* copy : {online, target}) cudaMemcpy(copy, weights, WEIGHTS * sizeof(float), cudaMemcpyHostToDevice);
  std::mt19937 random;
  for (int index = 0; index < episodes; ++index) {
    std::bernoulli_distribution explores(0.5 - 0.45 * index / episodes);
    *episode = {};
    for (int step = 0, position = 0; step < HORIZON; ++step) {
      const int row = starts[index] + step;
      float* own = std::copy_n(features + 1LL * row * MARKET_INPUTS, MARKET_INPUTS, episode->observations[step]);
      own[0] = position, own[1] = float(step) / HORIZON;
      score<<<1, 32>>>(online, episode->observations[step], values);
      select_action<<<1, 1>>>(values, explores(random) ? int(random() % ACTIONS) : -1, episode->actions + step);
      cudaDeviceSynchronize();
      const int held = after[(position + 1) * ACTIONS + episode->actions[step]];
      episode->result += held * moves[row] - COST_TICKS * (std::abs(held - position) + (step == HORIZON - 1) * std::abs(held));
      position = held;
    }
    learn<<<1, HORIZON>>>(online, target, episode, (index + 1) % TARGET_EVERY == 0);
    cudaDeviceSynchronize();
  }
  cudaMemcpy(weights, online, WEIGHTS * sizeof(float), cudaMemcpyDeviceToHost);
  *last = *episode;
  cudaFree(online), cudaFreeHost(episode);
  return cudaGetLastError();
}
