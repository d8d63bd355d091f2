// Plays whole episodes in one launch: observe, encode, score, select, gate, fill, store.
// Reference: CpuEngine.play in learn/engines/cpu.py.
// Composed with: Encoder, Head, Selector, Fill, MARKET_INPUTS, INPUTS, ACTIONS, order_of, ENCODER_WEIGHTS,
// HEAD_WEIGHTS and SHARED_BYTES. What does not fit in shared memory stays in global memory.
#include "draws.cuh"
#include "episode.cuh"

static_assert(Encoder::WEIGHTS == ENCODER_WEIGHTS && ACTIONS * Head::ACTION_WEIGHTS + Head::SHARED_WEIGHTS == HEAD_WEIGHTS,
              "A header and its plugin disagree about the number of weights");

constexpr int WEIGHTS = ENCODER_WEIGHTS + HEAD_WEIGHTS;
// An episode's floats that last for one step: its observation, its features, the encoder's scratch, and a
// score and a mean for each action.
constexpr int SCRATCH = INPUTS + Encoder::WIDTH + Encoder::SCRATCH + 2 * ACTIONS;
constexpr int SHARED_BUDGET = SHARED_BYTES / sizeof(float);
constexpr bool SCRATCH_IS_SHARED = SCRATCH * LANES <= SHARED_BUDGET;
constexpr int SHARED_SCRATCH = SCRATCH_IS_SHARED ? SCRATCH * LANES : 0;
constexpr bool WEIGHTS_ARE_SHARED = SHARED_SCRATCH + WEIGHTS <= SHARED_BUDGET;
constexpr int SHARED_WEIGHTS = WEIGHTS_ARE_SHARED ? WEIGHTS : 0;
constexpr int WORKSPACE = Encoder::MEMORY + (SCRATCH_IS_SHARED ? 0 : SCRATCH);

// Tells the host what to allocate: floats of shared memory a block, and of zeroed workspace an episode.
extern "C" __global__ void rollout_needs(int* needs) {
  needs[0] = SHARED_WEIGHTS + SHARED_SCRATCH;
  needs[1] = WORKSPACE;
}

// The action with the highest score. Ties go to the higher mean, and then to the first.
DEVICE int best_action(Column scores, Column means) {
  int best = 0;
#pragma unroll
  for (int action = 1; action < ACTIONS; ++action)
    if (scores[action] > scores[best] || (scores[action] == scores[best] && means[action] > means[best])) best = action;
  return best;
}

extern "C" __global__ void __launch_bounds__(LANES * WORKERS, 2)
rollout(Tape tape, Batch batch, Control* steering, const float* __restrict__ all_weights, float* workspace) {
#ifdef __CUDACC__
  extern __shared__ float4 shared_quads[];
#else
  static float4 shared_quads[SHARED_BUDGET / 4 + 1];
#endif
  __shared__ Control control;
  __shared__ Account accounts[LANES];
  float* shared = reinterpret_cast<float*>(shared_quads);
  const int thread = worker() * LANES + lane(), episode = blockIdx.x * LANES + lane();
  // Lanes past the last episode compute on zeros, so that they reach every barrier.
  const bool plays = episode < batch.episodes, trades = plays && worker() == 0;

  for (int i = thread; i < SHARED_WEIGHTS; i += LANES * WORKERS) shared[i] = all_weights[i];
  const float* weights = WEIGHTS_ARE_SHARED ? shared : all_weights;
  const Column memory{workspace + 1LL * blockIdx.x * WORKSPACE * LANES + lane()};
  const Column observation = SCRATCH_IS_SHARED ? Column{shared + SHARED_WEIGHTS + lane()} : memory + Encoder::MEMORY;
  const Column features = observation + INPUTS, scores = features + Encoder::WIDTH, means = scores + ACTIONS;
  const Column scratch = means + ACTIONS;
  Account& account = accounts[lane()];
  if (thread == 0) control = *steering;
  if (trades) account = batch.accounts[episode];
  for (int i = worker(); i < INPUTS; i += WORKERS) observation[i] = 0;
  sync_workers();

  const long long first = 1LL * episode * control.horizon;
  bool finite = true;
  for (int step = 0; step < control.horizon; ++step) {
    if (trades) observe<MARKET_INPUTS, INPUTS>(tape, control, account, batch.sent + first, observation);
    sync_workers();
    if (plays && batch.observations)
      for (int i = worker(); i < INPUTS; i += WORKERS) batch.observations[(first + step) * INPUTS + i] = observation[i];

    Encoder::step(weights, observation, features, scratch, memory, step);
    sync_workers();

    const Draws draws{control.key, control.first_episode + episode, step};
#pragma unroll 1
    for (int action = worker(); action < ACTIONS; action += WORKERS) {
      const Head returns(weights + ENCODER_WEIGHTS, features, action);
      means[action] = returns.mean;
      scores[action] = control.explore ? Selector::score(returns, draws[action]) : returns.mean;
      finite &= isfinite(returns.mean);
    }
    sync_workers();

    if (trades) {
      int action = best_action(scores, means);
      if (control.explore)
        action = Selector::choose(action, ACTIONS, draws[ACTIONS], draws[ACTIONS + 1], control.exploration);
      batch.actions[first + step] = action;
      batch.rewards[first + step] = advance<Fill>(tape, control, account, batch.sent + first, order_of(action));
    }
  }
  if (trades) batch.accounts[episode] = account;
  if (plays && !finite) steering->non_finite = 1;
}
