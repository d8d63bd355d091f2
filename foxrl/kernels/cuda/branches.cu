// Plays a branch for each action at each fork. A branch repeats its trunk up to the fork, and the policy finishes it.
// Reference: HostTrees in learn/all_actions/branching.py.
#include "fused.cuh"

struct Forks {
  const Account* trunks;  // at any step, since only how they opened is read
  const Action* taken;    // [trunks, horizon]
  const int* places;      // [forks, 2]: the step and the trunk, in order of steps
  StoredCommand* sent;    // [branches, horizon, legs]
  float* values;          // [forks, actions]
  int* lengths;           // likewise, from the fork on
  long long branches, remembers;

  DEVICE int step_of(int branch) const { return places[branch / ACTIONS * 2]; }
  DEVICE int trunk_of(int branch) const { return places[branch / ACTIONS * 2 + 1]; }
  // A network without a memory need not see the steps whose actions are given.
  DEVICE int first_step_seen() const { return remembers ? 0 : step_of(blockIdx.x * LANES) + 1; }
};

// The latest step at which any of the block's branches goes on. Steps take turns, so that none is written while it is read.
DEVICE int& last_open(int step) {
  __shared__ int steps[2];
  return steps[step % 2];
}

DEVICE bool trade(const MarketData& market, const Forks& forks, const SimParams& params, const Places& places, float move_decay) {
  const SharedTiles& tiles = places.tiles;
  const int column = traders_column(), wanted = blockIdx.x * LANES + column, branch = min(wanted, int(forks.branches) - 1);
  const bool exists = wanted == branch && lane() < TRADERS_LANES;
  const int fork = forks.step_of(branch), trunk = forks.trunk_of(branch), first_seen = forks.first_step_seen();
  Account account = reopened(market, forks.trunks[trunk]);
  const Row* const rows = market.rows + account.start;
  Sent sent{forks.sent + 1LL * branch * params.horizon * LEGS};
  float value = 0, counted = 1;
  bool finite = true;
  for (int step = 0; step < params.horizon; ++step) {
    const Row &from = rows[step], &to = rows[step + 1];
    const bool plays = exists && (account.position || !params.mandate.ends_when_flat), is_seen = step >= first_seen;
    if (is_seen) {
      if (plays) observe_account(LAYOUT, market, params, account, sent, from, tiles.observations.column(column)), last_open(step) = step;
      hand_over();
      if (last_open(step) != step) break;
    }
    const Trading<Sent> trading{{market, params, account, places.sweeps_of(column)}, sent, from, to};
    if (plays) trading.begin(HAS_LIMIT_ORDERS);
    if (is_seen) hand_over();
    if (!plays) continue;
    int action = step < fork ? forks.taken[1LL * trunk * params.horizon + step] : branch % ACTIONS;
    if (step > fork) Decision{tiles.chooser_tiles}.choose(params, tiles.draws(step).column(column), column, step, &action, finite);
    Command commands[LEGS];
#pragma unroll
    for (int leg = 0; leg < LEGS; ++leg) commands[leg] = command_of(action, leg);
    const float reward = reward_of(params, trading.finish(commands));
    const float half_ticks = float(trading.position_seen) * (trading.next_mid_half_ticks - from.bid - from.ask);
    if (step >= fork) value += reward - (1 - counted) * half_ticks * float(params.unit_ticks * params.result_scale / 2), counted *= move_decay;
  }
  if (exists) forks.values[branch] = value, forks.lengths[branch] = account.step - fork;
  return finite;
}

DEVICE void run_network(const MarketData& market, const Forks& forks, const SimParams& params, const Places& places) {
  const SharedTiles& tiles = places.tiles;
  __shared__ int starts[LANES], sides[LANES];
  const int first_branch = blockIdx.x * LANES, branches = min(LANES, int(forks.branches) - first_branch);
  if (worker() == 0 && lane() < branches) {
    const Account& trunk = forks.trunks[forks.trunk_of(first_branch + lane())];
    starts[lane()] = trunk.start, sides[lane()] = trunk.side;
  }
  sync_workers();
  Encoder encoder;
  for (int step = forks.first_step_seen(); step < params.horizon; ++step) {
    observe_market(market, params, tiles.observations, starts, sides, branches, step);
    hand_over();
    if (last_open(step) != step) break;
    encoder.step(places.weights, tiles.observations, tiles.features, tiles.scratch, {places.memory + lane()}, step);
    sync_workers();
    Decision{tiles.chooser_tiles}.run_network(params, places.weights + ENCODER_WEIGHTS, tiles.features, tiles.draws(step), step);
    hand_over();
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
branches(MarketData market, Forks forks, float move_decay, SimParams* given, const float* __restrict__ weights, float* workspace) {
  __shared__ SimParams params;
  if (thread_in_block() == 0) params = *given, last_open(0) = last_open(1) = -1;
  const Places places = set_up_block(weights, workspace);
  if (worker() < WORKERS) run_network(market, forks, params, places);
  else if (!trade(market, forks, params, places, move_decay)) given->non_finite = 1;
}
