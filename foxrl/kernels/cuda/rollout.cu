// Plays whole episodes in one launch: observe, encode, score, select, gate, fill, store.
// Reference: CpuEngine.play_window in learn/engines/cpu.py.
// A block's episodes are of one member of a population.
#include "fused.cuh"

DEVICE bool trade(const MarketData& market, const Batch& batch, const SimParams& params, const Places& places, int member) {
  const SharedTiles& tiles = places.tiles;
  const int column = traders_column(), episode = blockIdx.x * LANES + column;
  const bool exists = episode < batch.episodes, plays = exists && lane() < TRADERS_LANES;
  const long long account_index = member * batch.episodes + episode, first = batch.entry(member, params, episode) * params.horizon;
  Account account = reopened(market, batch.accounts[exists ? account_index : member * batch.episodes]);
  const Row* const rows = market.rows + account.start;
  Sweep* const sweeps = places.sweeps_of(column);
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

DEVICE void run_network(const MarketData& market, const Batch& batch, const SimParams& params, const Places& places, int member) {
  const SharedTiles& tiles = places.tiles;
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
    observe_market(market, params, tiles.observations, starts, sides, episodes, step);
    if (Decision::needs_draws(params)) {
      const CounterRng draws{params.key, params.first_episode + first_episode + lane(), step};
#pragma unroll 1
      for (int i = WORKERS - 1 - worker(); i < DRAWS; i += WORKERS) tiles.draws(step)(i, lane()) = draws.draw(i, CONTINUOUS);
    }
    const bool is_noisy = FACTORS && params.explore;  // all episodes share the noise that the first one draws
    if (is_noisy) Noise{places.weights}.copy_head(CounterRng{params.key, params.first_episode, step}[DRAWS - 1], places.noisy_head);
    hand_over();
    // By the last workers, which the first layer needs least.
#pragma unroll 1
    for (int i = LANES * WORKERS - 1 - thread_in_block(); batch.observations && i < episodes * INPUTS; i += LANES * WORKERS)
      batch.observations[first_observation[i / INPUTS] + step * INPUTS + i % INPUTS] = tiles.observations(i % INPUTS, i / INPUTS);
    encoder.step(places.weights, tiles.observations, tiles.features, tiles.scratch, {places.memory + lane()}, step);
    sync_workers();
    Decision{tiles.chooser_tiles}.run_network(params, is_noisy ? places.noisy_head : places.weights + ENCODER_WEIGHTS, tiles.features, tiles.draws(step), step);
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

  const Places places = set_up_block(weights + 1LL * member * ALL_WEIGHTS, workspace);
  if (worker() < WORKERS) run_network(market, batch, params, places, member);
  else if (!trade(market, batch, params, places, member)) params_of_members[member].non_finite = 1;
}
