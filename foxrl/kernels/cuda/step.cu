// The simulator's two halves of a step, between which torch acts. One thread plays one episode.
// Reference: observe_all and advance_all in sim/lockstep.py.
// Composed with: Fill, MARKET_INPUTS, INPUTS, ACTIONS, DRAWS, order_of.
#include "acting.cuh"

extern "C" __global__ void observe_all(Tape tape, Batch batch, const Control* steering, float* observations,
                                       float* draws, float* exploration) {
  __shared__ Control control;  // one read of host memory for the block
  if (thread_in_block() == 0) control = *steering;
  __syncthreads();
  const int episode = thread_index();
  if (episode >= batch.episodes) return;
  const Account account = batch.accounts[episode];
  float* observation = observations + 1LL * episode * INPUTS;
  const long long first = 1LL * episode * control.horizon;
  const long long row = account.start + account.step;
  for (int i = 0; i < MARKET_INPUTS; ++i)
    observation[i] = tape.features[row * MARKET_INPUTS + i] * (is_mirrored<MARKET_INPUTS>(control, account.side, i) ? -1 : 1);
  observe_own<INPUTS - MARKET_INPUTS>(control, account, Sent{batch.sent + first}, tape.rows[row], observation + MARKET_INPUTS);
  const Draws own{control.key, control.first_episode + episode, account.step};
  for (int i = 0; i < DRAWS; ++i) draws[1LL * episode * DRAWS + i] = own.for_acting(i);
  if (episode == 0) *exploration = control.exploration;
  if (batch.observations)
    for (int i = 0; i < INPUTS; ++i)
      batch.observations[(first + account.step) * INPUTS + i] = observation[i];
}

extern "C" __global__ void advance_all(Tape tape, Batch batch, Control* steering, const float* actions,
                                       const float* output_sums) {
  __shared__ Control control;
  if (thread_in_block() == 0) control = *steering;
  __syncthreads();
  const int episode = thread_index();
  if (episode >= batch.episodes) return;
  if (!isfinite(output_sums[episode])) steering->non_finite = 1;
  Account account = batch.accounts[episode];
  const long long first = 1LL * episode * control.horizon, at = first + account.step;
  Sent sent{batch.sent + first};
  const int order = Sending(control, account, sent, true)
                        .order(control, account, actions + episode * Sending::WIDTH, batch.actions + at * Sending::WIDTH);
  const Row* rows = tape.rows + account.start + account.step;
  batch.rewards[at] = Step<Fill>{tape, control, account, sent, rows[0], rows[1]}.finish(order);
  batch.accounts[episode] = account;
}
