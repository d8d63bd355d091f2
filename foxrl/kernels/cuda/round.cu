// What a round does around its rollout and its updates. Reference: EagerRounds in learn/dqn/rounds/eager.py.
// The host's schedule and metrics lie in mapped-pinned memory, so that rounds follow each other without it.
// Composed with: Controller, ACTIONS, MOST_ROUNDS and the sizes of noise.cuh. blockIdx.y is the member.
#include "exploring.cuh"
#include "optimiser.cuh"

// For each member and each round of an interval.
struct PinnedBuffers {
  const Schedule* schedule;
  RoundMetrics* history;
  long long* action_counts;
};

// For each member.
struct Progress {
  int* round_in_interval;
  int* action_counts;
  Controller* controllers;
};

// Reference: SimConfig.params in sim/config.py.
// `terms` are those of full-size orders and a threshold of one.
extern "C" __global__ void open_round(MarketData market, Batch batch, Round round, PinnedBuffers pinned, Progress progress, const SimParams* terms,
                                      Starts starts) {
  __shared__ Schedule schedule;
  const int member = blockIdx.y;
  if (thread_in_block() == 0) {
    schedule = pinned.schedule[member * MOST_ROUNDS + progress.round_in_interval[member]];
    const Controller& controller = progress.controllers[member];
    SimParams params = *terms;
    params.key = schedule.action_key, params.exploration = schedule.exploration, params.idle = schedule.idle;
    params.first_entry = schedule.replay_round * batch.episodes % batch.entries;
    params.threshold *= controller.threshold;
    params.lots = attenuated_lots(params, controller.attenuation);
    if (blockIdx.x == 0) round.schedule[member] = schedule, round.params_of_members[member] = params;
  }
  sync_workers();
  if (const int episode = thread_index(); episode < batch.episodes && !schedule.idle) {
    batch.accounts[member * batch.episodes + episode] = starts.open(market, *terms, schedule.start_key, episode);
  }
}

// A warp enters one episode in the entry stats, counts its actions, and then takes any luck out of its rewards.
extern "C" __global__ void total_episodes(Batch batch, EntryStats entry_stats, Round round, Progress progress, Luck luck) {
  const int member = blockIdx.y, episode = blockIdx.x * WORKERS + worker();
  const SimParams& params = round.params_of_members[member];
  if (params.idle || episode >= batch.episodes) return;
  const long long entry = batch.entry(member, params, episode), first = entry * params.horizon;
  const long long played = member * batch.episodes + episode;
  const int length = batch.accounts[played].length;
  double result = 0;
  int counts[ACTIONS] = {};
#pragma unroll 4
  for (int step = lane(); step < length; step += LANES) {
    result += batch.rewards[first + step];
#pragma unroll
    for (int action = 0; action < ACTIONS; ++action) counts[action] += batch.actions[first + step] == action;
  }
  for (int step = lane(); step < length && round.schedule[member].has_control_variate; step += LANES)
    batch.rewards[first + step] -= luck.of(batch.accounts[played], batch.ledger + played * params.horizon, step, params.horizon);
  result = sum_of_lanes(result);
  if (lane() == 0) entry_stats.lengths[entry] = length, entry_stats.results[entry] = result;
#pragma unroll
  for (int action = 0; action < ACTIONS; ++action) {
    const int count = sum_of_lanes(counts[action]);
    if (lane() == 0) atomicAdd(progress.action_counts + member * ACTIONS + action, count);
  }
}

// One warp.
extern "C" __global__ void count_places(Batch batch, EntryStats entry_stats, DqnConfig dqn_config, Round round) {
  const int member = blockIdx.y, filled = filled_entries(round.schedule[member], batch);
  long long before = 0;
  for (int first = 0; first < filled; first += LANES) {
    const long long entry = member * batch.entries + first + lane();
    const bool holds = first + lane() < filled;
    const long long through = before + running_sum(holds ? entry_stats.lengths[entry] + dqn_config.length - 1 : 0);
    if (holds) entry_stats.places[entry] = through;
    before = __shfl_sync(ALL_LANES, through, LANES - 1);
  }
}

extern "C" __global__ void close_round(Batch batch, EntryStats entry_stats, DqnConfig dqn_config, Round round, Weights weights, PinnedBuffers pinned,
                                       Progress progress) {
  constexpr int THREADS = LANES * WORKERS;
  const int member = blockIdx.y, at = member * MOST_ROUNDS + progress.round_in_interval[member];
  const SimParams& params = round.params_of_members[member];
  const auto result_of = [&](int episode) { return entry_stats.results[batch.entry(member, params, episode)]; };
  double results = 0, steps = 0, orders = 0, loss = 0, metric = 0, moved = 0;
  for (int episode = thread_in_block(); episode < batch.episodes && !params.idle; episode += THREADS) {
    const Account& account = batch.accounts[member * batch.episodes + episode];
    results += result_of(episode), steps += account.length, orders += account.orders_acted;
  }
  for (int update = thread_in_block(); update < dqn_config.updates; update += THREADS) {
    Totals& totals = round.of(member, update, dqn_config);
    loss += totals.non_finite ? NAN : double(totals.loss) / totals.rows, metric += double(totals.metric) / totals.rows;
    totals = {};
  }
  for (int i = thread_in_block(); i < TRAINED_WEIGHTS && round.schedule[member].measures; i += THREADS) {
    const float difference = weights.online[trained_place(member, i)] - weights.initial[trained_place(member, i)];
    moved += difference * difference;
  }
  results = sum_of_block(results), steps = sum_of_block(steps), orders = sum_of_block(orders);
  loss = sum_of_block(loss), metric = sum_of_block(metric), moved = sum_of_block(moved);
  for (int action = thread_in_block(); action < ACTIONS; action += THREADS) {
    pinned.action_counts[at * ACTIONS + action] = progress.action_counts[member * ACTIONS + action];
    progress.action_counts[member * ACTIONS + action] = 0;
  }
  if (thread_in_block()) return;
  progress.round_in_interval[member] += 1;
  if (params.idle) return;

  Controller& controller = progress.controllers[member];
  controller.update(orders / steps, result_of, batch.episodes);
  Totals& spread = round.of(member, dqn_config.updates, dqn_config);
  RoundMetrics round_metrics;
  round_metrics.steps = steps, round_metrics.mean = results / batch.episodes, round_metrics.trade_rate = orders / steps;
  round_metrics.threshold = controller.threshold, round_metrics.attenuation = controller.attenuation;
  round_metrics.loss = loss / dqn_config.updates, round_metrics.metric = metric / dqn_config.updates;
  round_metrics.value_spread = double(spread.metric) / spread.rows, round_metrics.distance = sqrt(moved);
  round_metrics.non_finite = params.non_finite;
  pinned.history[at] = round_metrics;
  spread = {};
}
