// Plays whole episodes in one launch: observe, encode, score, select, gate, fill, store.
// Reference: CpuEngine.play_window in learn/engines/cpu.py.
// Composed with: Encoder, Head, Selector, Fill, MARKET_INPUTS, INPUTS, ACTIONS, order_of, ENCODER_WEIGHTS,
// HEAD_WEIGHTS, ALL_WEIGHTS, RESTS, BLOCKS_AT_ONCE and SHARED_BYTES.
//
// A block plays 32 episodes of one member of a population. Its last warp trades, an episode in each lane, and the
// others are the network's workers. What does not fit in shared memory stays in global memory.
#include "draws.cuh"
#include "episode.cuh"
#include "look_ahead.cuh"

static_assert(Encoder::WEIGHTS == ENCODER_WEIGHTS && Head::WEIGHTS == HEAD_WEIGHTS,
              "A header and its plugin disagree about the number of weights");

constexpr int THREADS = LANES * (WORKERS + 1);
// Floats that last for one step: observations, features, a score and a mean for each action, and the encoder's own.
constexpr int SCRATCH = (INPUTS + Encoder::WIDTH + 2 * ACTIONS + Encoder::SCRATCH) * TILE_STRIDE;
constexpr int MEMORY = Encoder::MEMORY * LANES;
constexpr int BUDGET = SHARED_BYTES / sizeof(float);
constexpr int SHARED_SCRATCH = SCRATCH <= BUDGET ? SCRATCH : 0;
constexpr int SHARED_MEMORY = SHARED_SCRATCH + MEMORY <= BUDGET ? MEMORY : 0;
constexpr int SHARED_WEIGHTS = SHARED_SCRATCH + SHARED_MEMORY + ALL_WEIGHTS <= BUDGET ? ALL_WEIGHTS : 0;
constexpr int WORKSPACE = SCRATCH - SHARED_SCRATCH + MEMORY - SHARED_MEMORY;

// Tells the host what to allocate for a block: floats of shared memory, and of workspace.
extern "C" __global__ void rollout_needs(int* needs) {
  needs[0] = SHARED_SCRATCH + SHARED_MEMORY + SHARED_WEIGHTS;
  needs[1] = WORKSPACE;
}

struct Desk {
  Tile observations, features = observations + INPUTS, scores = features + Encoder::WIDTH, means = scores + ACTIONS;
  Tile scratch = means + ACTIONS;
};

DEVICE void hand_over() { barrier(0, THREADS); }

// The action with the highest score. Ties go to the higher mean, and then to the first.
DEVICE int best_action(Column scores, Column means, bool& finite) {
  int best = 0;
  float top = scores[0], top_mean = means[0], total = top_mean;
#pragma unroll
  for (int action = 1; action < ACTIONS; ++action) {
    const float score = scores[action], mean = means[action];
    if (score > top || (score == top && mean > top_mean)) best = action, top = score, top_mean = mean;
    total += mean;
  }
  finite &= isfinite(total);
  return best;
}

// Lanes past the last episode show zeros, so that the network has something finite to work on.
DEVICE bool trade(const Tape& tape, const Batch& batch, const Control control, const Desk& desk, int member) {
  const int episode = blockIdx.x * LANES + lane();
  const bool plays = episode < batch.episodes;
  const long long own = member * batch.episodes + episode, first = batch.slot(member, control, episode) * control.horizon;
  const Column observation = desk.observations.column(lane());
  Account account = plays ? batch.accounts[own] : Account{};
  Sent sent{batch.sent + own * control.horizon};
  for (int i = 0; i < INPUTS; ++i) observation[i] = 0;
  bool finite = true;
  for (int step = 0; step < control.horizon; ++step) {
    if (plays) observe<MARKET_INPUTS, INPUTS>(tape, control, account, sent, observation);
    hand_over();
    if (plays && FOXRL_LOOK) look_ahead<MARKET_INPUTS>(tape, account.start + step, account.start + control.horizon, RESTS);
    const Draws draws{control.key, control.first_episode + episode, step};
    const float whether = draws[ACTIONS], which = draws[ACTIONS + 1];
    __syncwarp();
    hand_over();
    if (plays) {
      int action = best_action(desk.scores.column(lane()), desk.means.column(lane()), finite);
      if (control.explore) action = Selector::choose(action, ACTIONS, whether, which, control.exploration);
      batch.actions[first + step] = action;
      batch.rewards[first + step] = advance<Fill>(tape, control, account, sent, order_of(action));
    }
  }
  if (plays) batch.accounts[own] = account;
  return finite;
}

DEVICE void think(const Batch& batch, const Control& control, const Desk& desk, int member, const float* weights, Memory memory) {
  __shared__ long long first_observation[LANES];
  const int first_episode = blockIdx.x * LANES, recorded = batch.observations ? min(LANES, int(batch.episodes) - first_episode) : 0;
  if (worker() == 0) first_observation[lane()] = batch.slot(member, control, first_episode + lane()) * control.horizon * INPUTS;
  Encoder encoder;
  for (int step = 0; step < control.horizon; ++step) {
    hand_over();
    // By the last workers, which the first layer needs least.
    for (int i = LANES * WORKERS - 1 - thread_in_block(); i < recorded * INPUTS; i += LANES * WORKERS)
      batch.observations[first_observation[i / INPUTS] + step * INPUTS + i % INPUTS] = desk.observations(i % INPUTS, i / INPUTS);
    encoder.step(weights, desk.observations, desk.features, desk.scratch, memory, step);
    sync_workers();
    Head::each_action(weights + ENCODER_WEIGHTS, desk.features, [&](int action, int row, const auto& returns) {
      const Draws draws{control.key, control.first_episode + first_episode + row, step};
      const float score = control.explore ? Selector::score(returns, draws[action]) : returns.mean;
      if (returns.leads) desk.scores(action, row) = score, desk.means(action, row) = returns.mean;
    });
    hand_over();
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
rollout(Tape tape, Batch batch, Control* controls, const float* __restrict__ weights, float* workspace) {
  __shared__ Control control;
  const int member = blockIdx.y;
  if (thread_in_block() == 0) control = controls[member];
  __syncthreads();
  if (control.idle) return;

  float* const shared = dynamic_shared();
  workspace += (1LL * member * gridDim.x + blockIdx.x) * WORKSPACE;
  weights += 1LL * member * ALL_WEIGHTS;
  float* const memory = SHARED_MEMORY ? shared + SHARED_SCRATCH : workspace + SCRATCH - SHARED_SCRATCH;
  float* const shared_weights = shared + SHARED_SCRATCH + SHARED_MEMORY;
  for (int i = thread_in_block(); i < SHARED_WEIGHTS; i += THREADS) shared_weights[i] = weights[i];
  for (int i = thread_in_block(); i < MEMORY; i += THREADS) memory[i] = 0;
  const Desk desk{{SHARED_SCRATCH ? shared : workspace}};

  if (worker() < WORKERS) think(batch, control, desk, member, SHARED_WEIGHTS ? shared_weights : weights, {memory + lane()});
  else if (!trade(tape, batch, control, desk, member)) controls[member].non_finite = 1;
}
