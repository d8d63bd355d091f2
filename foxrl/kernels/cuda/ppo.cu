// A round of PPO around its rollout. Reference: PpoLearner in learn/ppo/learner.py.
// Composed with: IMITATES, and the sizes of policy_learning.cuh.
#include "exploring.cuh"
#include "policy_learning.cuh"
#include "teacher.cuh"

using Critic = Dense<Encoder::WIDTH, 1>;
constexpr int CRITIC_AT = Encoder::WEIGHTS + Actor::WEIGHTS;

// What one member is to do in one round.
struct PpoTerms {
  long long start_key;
  float gamma, gae_lambda, reward_scale, clip, value_weight, entropy, imitation;
  int has_control_variate;
};

// What its episodes came to.
struct Played { double results, steps, orders; };

// The first three have one for each member, and the others one for each step of the batch.
struct PpoRound {
  const SimParams* params_of_members;
  const PpoTerms* terms;
  Played* played;
  float *log_chances, *returns, *advantages;  // `returns` are first the critic's values
};

extern "C" __global__ void __launch_bounds__(LANES * WORKERS)
open_round(MarketData market, Batch batch, PpoRound round, Starts starts) {
  const int member = blockIdx.y, episode = thread_index();
  if (episode < batch.episodes)
    batch.accounts[member * batch.episodes + episode] = starts.open(market, round.params_of_members[member], round.terms[member].start_key, episode);
}

// A block's tile, of the steps of `count` episodes laid end to end. `episode_at(place)` names each.
struct Steps {
  long long at[ROWS];  // in the batch's arrays
  bool is_played[ROWS];
  unsigned any[ROWS / LANES];

  // Gives their logits and values, unless none was played.
  template <class EpisodeAt>
  DEVICE bool assess(const PolicyTiles& tiles, const float* weights, const Batch& batch, const SimParams& params, int count, EpisodeAt episode_at) {
    if (const int row = thread_in_block(); row < ROWS) {
      // Step by step, so that the steps after most episodes' ends fill whole tiles.
      const int place = blockIdx.x * ROWS + row, step = place / count;
      const long long episode = blockIdx.y * batch.episodes + episode_at(place % count);
      is_played[row] = !params.idle && step < batch.accounts[episode].length;
      at[row] = episode * params.horizon + (is_played[row] ? step : 0);
      if (const unsigned votes = __ballot_sync(ALL_LANES, is_played[row]); lane() == 0) any[row / LANES] = votes;
    }
    sync_workers();
    if (!(any[0] | any[1])) return false;
    tiles.forward(weights, [&](int row) { return batch.observations + at[row] * INPUTS; });
    Critic::apply(weights + CRITIC_AT, tiles.features, tiles.values);
    sync_workers();
    return true;
  }
};

extern "C" __global__ void __launch_bounds__(LANES * WORKERS, 1)
assess(PolicyWeights policy, Batch batch, PpoRound round) {
  __shared__ Steps steps;
  const PolicyTiles tiles;
  if (!steps.assess(tiles, policy.own(), batch, round.params_of_members[blockIdx.y], batch.episodes, [](int place) { return place; })) return;
  if (const int row = thread_in_block(); row < ROWS && steps.is_played[row]) {
    const long long at = steps.at[row];
    round.log_chances[at] = Softmax(tiles.logits.column(row), ACTIONS).log_chance(batch.actions[at]);
    round.returns[at] = tiles.values(0, row);
  }
}

// One block. Reference: advantages in learn/ppo/losses.py, and their standardising in PpoLearner._take_in.
extern "C" __global__ void __launch_bounds__(LANES * WORKERS)
find_advantages(Batch batch, PpoRound round, Luck luck) {
  const SimParams& params = round.params_of_members[blockIdx.y];
  const PpoTerms terms = round.terms[blockIdx.y];
  if (params.idle) return;
  const int horizon = params.horizon;
  const long long first = blockIdx.y * batch.episodes, end = first + batch.episodes;
  double results = 0, steps = 0, orders = 0, sum = 0, squares = 0;
  for (long long episode = first + thread_in_block(); episode < end; episode += LANES * WORKERS) {
    const Account& account = batch.accounts[episode];
    float next_value = 0, gain = 0;
    for (int step = account.length - 1; step >= 0; --step) {
      const long long at = episode * horizon + step;
      const float value = round.returns[at], reward = batch.rewards[at];
      const float lucky = terms.has_control_variate ? luck.of(account, batch.ledger + episode * horizon, step, horizon) : 0;
      gain = (reward - lucky) / terms.reward_scale + terms.gamma * (next_value + terms.gae_lambda * gain) - value;
      round.advantages[at] = gain, round.returns[at] = gain + value, next_value = value;
      results += reward, sum += gain, squares += double(gain) * gain;
    }
    steps += account.length, orders += account.orders_acted;
  }
  results = sum_of_block(results), steps = sum_of_block(steps), orders = sum_of_block(orders);
  const double mean = sum_of_block(sum) / steps, variance = sum_of_block(squares) / steps - mean * mean;
  const float deviation = sqrt(variance > 0 ? variance : 0) + 1e-8;
  for (long long at = first * horizon + thread_in_block(); at < end * horizon; at += LANES * WORKERS)
    round.advantages[at] = (round.advantages[at] - float(mean)) / deviation;
  if (thread_in_block() == 0) round.played[blockIdx.y] = {results, steps, orders};
}

// `minibatches` is [members, updates, `count`]. Reference: PpoLearner._update, up to the clipping.
extern "C" __global__ void __launch_bounds__(LANES * WORKERS, 1)
gradient(PolicyWeights policy, int update, Batch batch, PpoRound round, Teacher teacher, const int* minibatches, int updates, int count) {
  __shared__ Steps steps;
  const PolicyTiles tiles;
  const float* weights = policy.own();
  const int* picks = minibatches + (1LL * blockIdx.y * updates + update) * count;
  if (!steps.assess(tiles, weights, batch, round.params_of_members[blockIdx.y], count, [&](int place) { return picks[place]; })) return;
  if (const int row = thread_in_block(); row < ROWS) {
    const PpoTerms& terms = round.terms[blockIdx.y];
    const long long at = steps.at[row];
    const bool counts = steps.is_played[row];
    const Column logits = tiles.logits.column(row);
    const Softmax now(logits, ACTIONS);
    const int taken = batch.actions[at], taught = IMITATES ? teacher.action(tiles.observations.column(row)) : 0;
    const float advantage = round.advantages[at], error = tiles.values(0, row) - round.returns[at];
    const float ratio = expf(now.log_chance(taken) - round.log_chances[at]);
    const float plain = ratio * advantage, clipped = clamp(ratio, 1 - terms.clip, 1 + terms.clip) * advantage;
    const float pull = plain <= clipped ? plain : 0, imitation = IMITATES ? terms.imitation : 0;
    float entropy = 0;
    for (int action = 0; action < ACTIONS; ++action) entropy -= now.chance(action) * now.log_chance(action);
    for (int action = 0; action < ACTIONS; ++action) {
      const float chance = now.chance(action), of_entropy = terms.entropy * chance * (now.log_chance(action) + entropy);
      logits[action] = counts ? pull * (chance - (action == taken)) + imitation * (chance - (action == taught)) + of_entropy : 0;
    }
    tiles.values(0, row) = counts ? 2 * terms.value_weight * error : 0;
    add_metrics(policy.own_sums(), counts, {-fminf(plain, clipped), error * error, entropy});
  }
  sync_workers();
  weight_gradient<Critic>(policy.own_sums() + CRITIC_AT, tiles.values, tiles.features);
  const auto of_critic = [&](int i, int row) { return weights[CRITIC_AT + Critic::block_at(0, i / BLOCK) + i % BLOCK] * tiles.values(0, row); };
  tiles.backward(weights, policy.own_sums(), of_critic);
}
