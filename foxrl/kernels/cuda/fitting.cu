// The gradient of one batch of labelled states. Reference: TorchUpdates in learn/all_actions/fitting.py.
// Composed with: CLONES, and the sizes of policy_learning.cuh.
#include "policy_learning.cuh"
#include "sim/core/rng.h"

// A row has a state's inputs, its old logits, its advantages, and a one.
constexpr int COLUMNS = INPUTS + 2 * ACTIONS + 1;

// It changes between the replays of a graph.
struct Table {
  const float* first;
  long long rows, key;
};

// Each leaves its gradient in `logits`. Reference: the functions of their names in learn/all_actions/losses.py.
DEVICE float mirror_descent(Column logits, const float* old_logits, const float* advantages, float step, float kept) {
  const Softmax now(logits, ACTIONS);
  const Softmax old(old_logits, ACTIONS);
  const auto cost = [&](int action) { return (now.log_chance(action) - kept * old.log_chance(action)) / step - advantages[action]; };
  float loss = 0;
  for (int action = 0; action < ACTIONS; ++action) loss += now.chance(action) * cost(action);
  for (int action = 0; action < ACTIONS; ++action) logits[action] = now.chance(action) * (cost(action) - loss);
  return loss;
}

DEVICE float cloning(Column logits, const float* advantages) {
  constexpr float SHARPNESS = 30;
  float best = advantages[0], favoured[ACTIONS];
  for (int action = 1; action < ACTIONS; ++action) best = fmaxf(best, advantages[action]);
  const Softmax now(logits, ACTIONS);
  for (int action = 0; action < ACTIONS; ++action) favoured[action] = now.log_chance(action) - SHARPNESS * (best - advantages[action]);
  const Softmax<const float*> wanted(favoured, ACTIONS);
  for (int action = 0; action < ACTIONS; ++action) logits[action] = now.chance(action) - wanted.chance(action);
  return -(wanted.top + wanted.log_total);
}

extern "C" __global__ void __launch_bounds__(LANES * WORKERS, 1)
gradient(PolicyWeights policy, int update, const Table* table, int batch_size, float step, float kept) {
  const PolicyTiles tiles;
  const auto drawn = [&](int row) { return table->first + CounterRng{table->key, int(blockIdx.x) * ROWS + row, update}.below(table->rows) * COLUMNS; };
  tiles.forward(policy.own(), drawn);
  sync_workers();
  if (const int row = thread_in_block(); row < ROWS) {
    const Column logits = tiles.logits.column(row);
    float labels[2 * ACTIONS];
    const float* stored = drawn(row) + INPUTS;
    for (int i = 0; i < 2 * ACTIONS; ++i) labels[i] = stored[i];
    const float loss = CLONES ? cloning(logits, labels + ACTIONS) : mirror_descent(logits, labels, labels + ACTIONS, step, kept);
    const bool counts = blockIdx.x * ROWS + row < batch_size;
    for (int action = 0; action < ACTIONS && !counts; ++action) logits[action] = 0;
    add_metrics(policy.own_sums(), counts, {loss});
  }
  sync_workers();
  tiles.backward(policy.own(), policy.own_sums(), [](int, int) { return 0.f; });
}
