// What a round does around its rollout and its updates. Reference: EagerRounds in learn/dqn/rounds/eager.py.
// The host's agenda and reports lie in mapped-pinned memory, so that rounds follow each other without it.
// Composed with: Controller, ACTIONS, MOST_ROUNDS and the sizes of noise.cuh. blockIdx.y is the member.
#include "sim/core/rng.h"
#include "optimiser.cuh"

// For each member and each round of a period.
struct Mailbox {
  const Agenda* agenda;
  Report* reports;
  long long* action_counts;
};

// For each member.
struct Progress {
  int* round_in_period;
  int* action_counts;
  Controller* controllers;
};

DEVICE double sum_of_block(double value) {
  __shared__ double sums[WORKERS];
  value = sum_of_lanes(value);
  sync_workers();
  if (lane() == 0) sums[worker()] = value;
  sync_workers();
  return sum_of_lanes(lane() < WORKERS ? sums[lane()] : 0);
}

// Reference: Environment.control in sim/simulator.py.
// `terms` are those of full-size orders and a threshold of one.
extern "C" __global__ void open_round(Tape tape, Batch batch, Round round, Mailbox mailbox, Progress progress, const Control* terms,
                                      const int* starts, int start_count) {
  __shared__ Agenda agenda;
  const int member = blockIdx.y;
  if (thread_in_block() == 0) {
    agenda = round.agenda[member] = mailbox.agenda[member * MOST_ROUNDS + progress.round_in_period[member]];
    const Controller& controller = progress.controllers[member];
    Control control = *terms;
    control.key = agenda.action_key, control.exploration = agenda.exploration, control.idle = agenda.idle;
    control.first_slot = agenda.round * batch.episodes % batch.slots;
    control.threshold *= controller.threshold;
    control.lots = attenuated_lots(control, controller.attenuation);
    round.controls[member] = control;
  }
  sync_workers();
  for (int episode = thread_in_block(); episode < batch.episodes && !agenda.idle; episode += LANES * WORKERS) {
    const int start = starts[Draws{agenda.start_key, episode, 0}.below(start_count)];
    batch.accounts[member * batch.episodes + episode] = open_episode(*terms, episode, start, tape.rows[start]);
  }
}

// A warp enters one episode in the ledger, and counts its actions.
extern "C" __global__ void tally(Batch batch, Ledger ledger, Round round, Progress progress) {
  const int member = blockIdx.y, episode = blockIdx.x * WORKERS + worker();
  const Control& control = round.controls[member];
  if (control.idle || episode >= batch.episodes) return;
  const long long slot = batch.slot(member, control, episode), first = slot * control.horizon;
  const int length = batch.accounts[member * batch.episodes + episode].length;
  double result = 0;
  int counts[ACTIONS] = {};
#pragma unroll 4
  for (int step = lane(); step < length; step += LANES) {
    result += batch.rewards[first + step];
#pragma unroll
    for (int action = 0; action < ACTIONS; ++action) counts[action] += batch.actions[first + step] == action;
  }
  result = sum_of_lanes(result);
  if (lane() == 0) ledger.lengths[slot] = length, ledger.results[slot] = result;
#pragma unroll
  for (int action = 0; action < ACTIONS; ++action) {
    const int count = sum_of_lanes(counts[action]);
    if (lane() == 0) atomicAdd(progress.action_counts + member * ACTIONS + action, count);
  }
}

// One warp.
extern "C" __global__ void count_places(Batch batch, Ledger ledger, Regime regime, Round round) {
  const int member = blockIdx.y, filled = filled_slots(round.agenda[member], batch);
  long long before = 0;
  for (int first = 0; first < filled; first += LANES) {
    const long long slot = member * batch.slots + first + lane();
    const bool holds = first + lane() < filled;
    const long long through = before + running_sum(holds ? ledger.lengths[slot] + regime.length - 1 : 0);
    if (holds) ledger.places[slot] = through;
    before = __shfl_sync(ALL_LANES, through, LANES - 1);
  }
}

extern "C" __global__ void close_round(Batch batch, Ledger ledger, Regime regime, Round round, Weights weights, Mailbox mailbox,
                                       Progress progress) {
  constexpr int THREADS = LANES * WORKERS;
  const int member = blockIdx.y, at = member * MOST_ROUNDS + progress.round_in_period[member];
  const Control& control = round.controls[member];
  const auto result_of = [&](int episode) { return ledger.results[batch.slot(member, control, episode)]; };
  double results = 0, steps = 0, orders = 0, loss = 0, metric = 0, moved = 0;
  for (int episode = thread_in_block(); episode < batch.episodes && !control.idle; episode += THREADS) {
    const Account& account = batch.accounts[member * batch.episodes + episode];
    results += result_of(episode), steps += account.length, orders += account.orders_acted;
  }
  for (int update = thread_in_block(); update < regime.updates; update += THREADS) {
    Totals& totals = round.of(member, update, regime);
    loss += totals.non_finite ? NAN : double(totals.loss) / totals.rows, metric += double(totals.metric) / totals.rows;
    totals = {};
  }
  for (int i = thread_in_block(); i < TRAINED_WEIGHTS && round.agenda[member].measures; i += THREADS) {
    const float difference = weights.online[trained_place(member, i)] - weights.initial[trained_place(member, i)];
    moved += difference * difference;
  }
  results = sum_of_block(results), steps = sum_of_block(steps), orders = sum_of_block(orders);
  loss = sum_of_block(loss), metric = sum_of_block(metric), moved = sum_of_block(moved);
  for (int action = thread_in_block(); action < ACTIONS; action += THREADS) {
    mailbox.action_counts[at * ACTIONS + action] = progress.action_counts[member * ACTIONS + action];
    progress.action_counts[member * ACTIONS + action] = 0;
  }
  if (thread_in_block()) return;
  progress.round_in_period[member] += 1;
  if (control.idle) return;

  Controller& controller = progress.controllers[member];
  controller.update(orders / steps, result_of, batch.episodes);
  Totals& spread = round.of(member, regime.updates, regime);
  Report report;
  report.steps = steps, report.mean = results / batch.episodes, report.trade_rate = orders / steps;
  report.threshold = controller.threshold, report.attenuation = controller.attenuation;
  report.loss = loss / regime.updates, report.metric = metric / regime.updates;
  report.value_spread = double(spread.metric) / spread.rows, report.distance = sqrt(moved);
  report.non_finite = control.non_finite;
  mailbox.reports[at] = report;
  spread = {};
}
