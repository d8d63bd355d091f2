// Plays whole episodes in one launch: observe, encode, score, select, gate, fill, store.
// Reference: CpuEngine.play_window in learn/engines/cpu.py.
// Composed with: Encoder, Head, Selector, command_of, what acting.cuh and
// noise.cuh need, TRADERS, BLOCKS_AT_ONCE and SHARED_BYTES.
//
// A block plays 32 episodes of one member of a population. Its last warps trade, an episode in each lane, and the
// others are the network's workers. What does not fit in shared memory stays in global memory.
#include "acting.cuh"
#include "noise.cuh"

static_assert(Encoder::WEIGHTS == ENCODER_WEIGHTS && Head::WEIGHTS == HEAD_WEIGHTS,
              "A header and its plugin disagree about the number of weights");

using Decision = ActionChooser<Head, Selector>;
using Sent = SentCommands<StoredCommand, KernelShape, USED_BITS, true>;

constexpr int THREADS = LANES * (WORKERS + TRADERS);
// The floats of `SharedTiles`.
constexpr int SCRATCH = (INPUTS + Encoder::WIDTH + Decision::TILES + 2 * DRAWS + Encoder::SCRATCH) * TILE_STRIDE;
constexpr int MEMORY = Encoder::MEMORY * LANES;
constexpr int BUDGET = SHARED_BYTES / sizeof(float);
constexpr int SHARED_SCRATCH = SCRATCH <= BUDGET ? SCRATCH : 0;
constexpr int SHARED_MEMORY = SHARED_SCRATCH + MEMORY <= BUDGET ? MEMORY : 0;
constexpr int SHARED_WEIGHTS = SHARED_SCRATCH + SHARED_MEMORY + ALL_WEIGHTS <= BUDGET ? ALL_WEIGHTS : 0;
constexpr int SWEEPS_STRIDE = 2 * MOST_SWEEPS * SWEEP_BYTES / sizeof(float) + 1;  // odd, to spread over the banks
constexpr int SWEEPS = LANES * SWEEPS_STRIDE;
constexpr int SHARED_SWEEPS = SHARED_SCRATCH + SHARED_MEMORY + SHARED_WEIGHTS + SWEEPS <= BUDGET ? SWEEPS : 0;
constexpr int WORKSPACE = Noise::COPY + SCRATCH - SHARED_SCRATCH + MEMORY - SHARED_MEMORY + SWEEPS - SHARED_SWEEPS;

// Tells the host what to allocate for a block: floats of shared memory, and of workspace.
extern "C" __global__ void rollout_needs(int* needs) {
  needs[0] = SHARED_SCRATCH + SHARED_MEMORY + SHARED_WEIGHTS + SHARED_SWEEPS;
  needs[1] = WORKSPACE;
}

struct SharedTiles {
  Tile observations, features = observations + INPUTS, chooser_tiles = features + Encoder::WIDTH;
  Tile both_draws = chooser_tiles + Decision::TILES, scratch = both_draws + 2 * DRAWS;

  DEVICE Tile draws(int step) const { return both_draws + step % 2 * DRAWS; }
};

DEVICE void hand_over() { barrier(0, THREADS); }

// The market is replayed, so what a step will read is known before its action is. Where orders rest, that is every
// event on the way, and the traders are busy, so some workers share the fetching.
constexpr int HELPERS = HAS_LIMIT_ORDERS ? 4 : 1;

DEVICE void look_ahead(const MarketData& market, const Row* row, bool has_row_after_next, int helper) {
  const Row from = row[0], to = row[1];
  const auto fetch_book = [&](int book, bool is_urgent) {
    const Level *bids = market.levels + 2LL * book * DEPTH, *asks = bids + DEPTH;
    if (is_urgent) prefetch_to_l1(bids), prefetch_to_l1(asks);
    else prefetch(bids), prefetch(asks);
  };
  if (helper == 0 && has_row_after_next) prefetch(row + 2);
  if (!HAS_LIMIT_ORDERS) return fetch_book(to.arrival_book, false);
  if (helper == 0) fetch_book(from.arrival_book, true);
  if (helper == 1) prefetch_to_l1(market.events + min(from.arrival + 1, to.arrival));
  if (helper == 2) fetch_book(min(from.arrival_book + 1, to.arrival_book), true);
#pragma unroll 1
  for (int book = from.arrival_book + 1 + helper; book <= to.arrival_book; book += HELPERS) fetch_book(book, false);
#pragma unroll 1
  for (int event = to.arrival - 2 * helper; event > from.arrival; event -= 2 * HELPERS) prefetch(market.events + event);
}

// Episodes that take different branches hold each other up, so several warps share them.
DEVICE bool trade(const MarketData& market, const Batch& batch, const SimParams& params, const SharedTiles& tiles, int member, float* all_sweeps) {
  constexpr int SHARE = LANES / TRADERS;
  const int column = (worker() - WORKERS) * SHARE + lane() % SHARE, episode = blockIdx.x * LANES + column;
  const bool exists = episode < batch.episodes, plays = exists && lane() < SHARE;
  const long long account_index = member * batch.episodes + episode, first = batch.entry(member, params, episode) * params.horizon;
  const Account& opened = batch.accounts[exists ? account_index : member * batch.episodes];
  const Row* const rows = market.rows + opened.start;
  // Opened again, so that the compiler knows which fields are zero, and keeps no register for those that stay so.
  Account account = open_episode(opened.episode, opened.start, rows[0], HAS_PARENT ? opened.parent : Parent{});
  Sweep* const sweeps = reinterpret_cast<Sweep*>(all_sweeps + column * SWEEPS_STRIDE);
  Sent sent{batch.sent + account_index * params.horizon * LEGS};
  bool finite = true;
  for (int step = 0; step < params.horizon; ++step) {
    const Row &from = rows[step], &to = rows[step + 1];  // left in the cache, since registers are short
    const OrderSender sender(params, account, from, sent, plays);
    if (plays) observe_account(LAYOUT, market, params, account, sent, from, tiles.observations.column(column));
    hand_over();
    if (!HAS_LIMIT_ORDERS && plays) look_ahead(market, rows + step, step + 2 <= params.horizon, 0);
    const Trading<Sent> trading{{market, params, account, sweeps}, sent, from, to};
    if (plays) trading.begin(HAS_LIMIT_ORDERS);
    hand_over();
    if (plays) {
      Decision::Chosen action[OrderSender::WIDTH];
      Decision{tiles.chooser_tiles}.choose(params, tiles.draws(step).column(column), column, step, action, finite);
      Command commands[LEGS];
      sender.write(params, account, action, batch.actions + (first + step) * OrderSender::WIDTH, commands);
      const LedgerLine line = trading.finish(commands);
      batch.rewards[first + step] = reward_of(params, line);
      if (batch.ledger) batch.ledger[account_index * params.horizon + step] = line;
    }
  }
  if (plays) batch.accounts[account_index] = account;
  return finite;
}

// Columns past the last episode stay zero, so that the network has something finite to work on.
DEVICE void run_network(const MarketData& market, const Batch& batch, const SimParams& params, const SharedTiles& tiles, int member, const float* weights,
                  Memory memory, float* noisy_head) {
  __shared__ long long first_observation[LANES];
  __shared__ int starts[LANES], sides[LANES];
  const int first_episode = blockIdx.x * LANES, episodes = min(LANES, int(batch.episodes) - first_episode);
  if (worker() == 0 && lane() < episodes) {
    const Account& account = batch.accounts[member * batch.episodes + first_episode + lane()];
    starts[lane()] = account.start, sides[lane()] = account.side;
    first_observation[lane()] = batch.entry(member, params, first_episode + lane()) * params.horizon * INPUTS;
  }
  sync_workers();
  Encoder encoder;
  for (int step = 0; step < params.horizon; ++step) {
    // This much happens while the traders are at work.
#pragma unroll 1
    for (int i = thread_in_block(); i < episodes * MARKET_INPUTS; i += LANES * WORKERS) {
      const int column = i / MARKET_INPUTS, input = i % MARKET_INPUTS;
      const float* feature = market.features + (1LL * starts[column] + step) * MARKET_INPUTS + input;
      prefetch(feature + MARKET_INPUTS * min(2, params.horizon - step));
      tiles.observations(input, column) = market_input(params, sides[column], input, *feature);
    }
    const int helper = WORKERS - 1 - worker();
    if (HAS_LIMIT_ORDERS && helper < HELPERS && lane() < episodes)
      look_ahead(market, market.rows + starts[lane()] + step, step + 2 <= params.horizon, helper);
    if (Decision::needs_draws(params)) {
      const CounterRng draws{params.key, params.first_episode + first_episode + lane(), step};
#pragma unroll 1
      for (int i = WORKERS - 1 - worker(); i < DRAWS; i += WORKERS) tiles.draws(step)(i, lane()) = draws.draw(i, CONTINUOUS);
    }
    const bool is_noisy = FACTORS && params.explore;  // all episodes share the noise that the first one draws
    if (is_noisy) Noise{weights}.copy_head(CounterRng{params.key, params.first_episode, step}[DRAWS - 1], noisy_head);
    hand_over();
    // By the last workers, which the first layer needs least.
#pragma unroll 1
    for (int i = LANES * WORKERS - 1 - thread_in_block(); batch.observations && i < episodes * INPUTS; i += LANES * WORKERS)
      batch.observations[first_observation[i / INPUTS] + step * INPUTS + i % INPUTS] = tiles.observations(i % INPUTS, i / INPUTS);
    encoder.step(weights, tiles.observations, tiles.features, tiles.scratch, memory, step);
    sync_workers();
    Decision{tiles.chooser_tiles}.run_network(params, is_noisy ? noisy_head : weights + ENCODER_WEIGHTS, tiles.features, tiles.draws(step), step);
    hand_over();
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
rollout(MarketData market, Batch batch, SimParams* params_of_members, const float* __restrict__ weights, float* workspace) {
  __shared__ SimParams params;
  const int member = blockIdx.y;
  if (thread_in_block() == 0) params = params_of_members[member];
  __syncthreads();
  if (params.idle) return;

  float* const shared = dynamic_shared();
  float* const noisy_head = workspace + (1LL * member * gridDim.x + blockIdx.x) * WORKSPACE;
  workspace = noisy_head + Noise::COPY;
  weights += 1LL * member * ALL_WEIGHTS;
  float* const memory = SHARED_MEMORY ? shared + SHARED_SCRATCH : workspace + SCRATCH - SHARED_SCRATCH;
  float* const shared_weights = shared + SHARED_SCRATCH + SHARED_MEMORY;
  float* const sweeps = SHARED_SWEEPS ? shared_weights + SHARED_WEIGHTS : noisy_head + WORKSPACE - SWEEPS;
  for (int i = thread_in_block(); i < SHARED_WEIGHTS; i += THREADS) shared_weights[i] = weights[i];
  for (int i = thread_in_block(); i < MEMORY; i += THREADS) memory[i] = 0;
  const SharedTiles tiles{{SHARED_SCRATCH ? shared : workspace}};
  for (int i = thread_in_block(); i < INPUTS * TILE_STRIDE; i += THREADS) tiles.observations.first[i] = 0;
  __syncthreads();

  if (worker() < WORKERS) run_network(market, batch, params, tiles, member, SHARED_WEIGHTS ? shared_weights : weights, {memory + lane()}, noisy_head);
  else if (!trade(market, batch, params, tiles, member, sweeps)) params_of_members[member].non_finite = 1;
}
