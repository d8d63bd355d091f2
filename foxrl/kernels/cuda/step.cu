// The simulator's two halves of a step, between which torch acts. One thread plays one episode.
// Reference: observe_all and advance_all in sim/core/host.cpp.
// Composed with: command_of, and what acting.cuh needs.
#include "acting.cuh"
#include "sim/core/rng.h"

using Sent = SentCommands<StoredCommand, KernelShape, USED_BITS>;

extern "C" __global__ void observe_all(MarketData market, Batch batch, const SimParams* host_params, float* observations,
                                       float* draws, float* exploration) {
  __shared__ SimParams params;  // one read of host memory for the block
  if (thread_in_block() == 0) params = *host_params;
  __syncthreads();
  const int episode = thread_index();
  if (episode >= batch.episodes) return;
  const Account account = batch.accounts[episode];
  float* observation = observations + 1LL * episode * INPUTS;
  const long long first = 1LL * episode * params.horizon;
  observe(LAYOUT, market, params, account, Sent{batch.sent + first * LEGS}, observation);
  const CounterRng rng{params.key, params.first_episode + episode, account.step};
  for (int i = 0; i < DRAWS; ++i) draws[1LL * episode * DRAWS + i] = rng.draw(i, CONTINUOUS);
  if (episode == 0) *exploration = params.exploration;
  if (batch.observations)
    for (int i = 0; i < INPUTS; ++i)
      batch.observations[(first + account.step) * INPUTS + i] = observation[i];
}

extern "C" __global__ void advance_all(MarketData market, Batch batch, SimParams* host_params, Sweep* sweeps, const float* actions,
                                       const float* output_sums) {
  __shared__ SimParams params;
  if (thread_in_block() == 0) params = *host_params;
  __syncthreads();
  const int episode = thread_index();
  if (episode >= batch.episodes) return;
  if (!isfinite(output_sums[episode])) host_params->non_finite = 1;
  Account account = batch.accounts[episode];
  if (!HAS_PARENT) account.parent = {};  // so that the compiler knows
  const long long first = 1LL * episode * params.horizon, at = first + account.step;
  Sent sent{batch.sent + first * LEGS};
  Command commands[LEGS];
  const Row* rows = market.rows + account.start + account.step;
  OrderSender(params, account, rows[0], sent, true)
      .write(params, account, actions + episode * OrderSender::WIDTH, batch.actions + at * OrderSender::WIDTH, commands);
  const LedgerLine line = Trading<Sent>{{market, params, account, sweeps + 2LL * MOST_SWEEPS * episode}, sent, rows[0], rows[1]}.play(commands);
  batch.ledger[at] = line, batch.rewards[at] = reward_of(params, line);
  batch.accounts[episode] = account;
}
