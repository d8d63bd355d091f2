// Learns a policy's logits on an encoder without memory, so a tile's rows are any states. blockIdx.y is the member.
// Composed with: Encoder, INPUTS, ACTIONS and TRAINED_WEIGHTS.
#pragma once
#include "adamw.cuh"
#include "dense_learning.cuh"
#include "softmax.cuh"

using Encoding = Learning<Encoder>;
using Actor = Dense<Encoder::WIDTH, ACTIONS>;

// One member's part in one update.
struct Update {
  float lr, weight_decay, grad_clip;  // of the gradient's norm; 0: none
  int count;                          // from 1; 0: the member has ended
};

// After a member's gradient come these sums.
constexpr int METRICS = 3;
constexpr int ROWS_AT = TRAINED_WEIGHTS, NON_FINITE_AT = ROWS_AT + 1, METRICS_AT = ROWS_AT + 2, SUMS = METRICS_AT + METRICS;

// Each has a row for each member. Reference: PolicyWeights in learn/policy_kernels.py.
struct PolicyWeights {
  float *weights, *first_moments, *second_moments;
  long long* sums;
  float* metrics;  // their means, added up over the updates

  DEVICE float* own() const { return weights + 1LL * blockIdx.y * TRAINED_WEIGHTS; }
  DEVICE Sums own_sums() const { return {sums + 1LL * blockIdx.y * SUMS}; }
};

struct PolicyTiles {
  static constexpr int FLOATS = (INPUTS + 2 * Encoder::WIDTH + ACTIONS + 1 + Encoding::KEPT + Encoding::SCRATCH) * TILE_STRIDE;
  Tile observations{dynamic_shared()}, features = observations + INPUTS, d_features = features + Encoder::WIDTH;
  Tile logits = d_features + Encoder::WIDTH, values = logits + ACTIONS, kept = values + 1, scratch = kept + Encoding::KEPT;

  // `source(row)` is where a row's inputs lie. The caller synchronises.
  template <class Source>
  DEVICE void forward(const float* weights, Source source) const {
    load_rows<INPUTS>(observations, source);
    sync_workers();
    Encoding::forward(weights, observations, features, kept);
    sync_workers();
    Actor::apply(weights + Encoder::WEIGHTS, features, logits);
  }

  // `logits` hold their gradient. `more(feature, row)` is what else a feature's gradient has.
  template <class More>
  DEVICE void backward(const float* weights, Sums gradient, More more) const {
    input_gradient<Actor>(weights + Encoder::WEIGHTS, logits, [&](int i, int row, float d) { d_features(i, row) = d + more(i, row); });
    weight_gradient<Actor>(gradient + Encoder::WEIGHTS, logits, features);
    sync_workers();
    Encoding::backward(weights, gradient, observations, features, d_features, kept, scratch);
  }
};

// By the warps that have a thread for each row.
DEVICE void add_metrics(Sums sums, bool counts, const float (&metrics)[METRICS]) {
  sums.add_lanes(ROWS_AT, counts);
#pragma unroll
  for (int i = 0; i < METRICS; ++i) {
    sums.add_lanes(METRICS_AT + i, counts ? metrics[i] : 0);
    if (counts && !(abs(metrics[i]) < Sums::MOST)) sums.add(NON_FINITE_AT, 1);
  }
}

extern "C" __global__ void policy_needs(int* needs) { needs[0] = PolicyTiles::FLOATS, needs[1] = SUMS; }

// One thread serves one weight. Each block works out the norm for itself, which is cheaper than another launch.
extern "C" __global__ void __launch_bounds__(LANES * WORKERS)
optimise(PolicyWeights policy, const Update* updates) {
  const Update update = updates[blockIdx.y];
  if (!update.count) return;
  const long long* sums = policy.own_sums().first;
  const float rows = sums[ROWS_AT];
  float scale = 1 / rows, squares = 0;
  if (update.grad_clip) {
    for (int i = thread_in_block(); i < TRAINED_WEIGHTS; i += LANES * WORKERS) squares += (sums[i] * scale) * (sums[i] * scale);
    scale *= fminf(update.grad_clip / (sqrtf(sum_of_block(squares)) + 1e-6f), 1);
  }
  const int i = thread_index();
  if (i < METRICS) policy.metrics[blockIdx.y * METRICS + i] += sums[NON_FINITE_AT] ? NAN : sums[METRICS_AT + i] / rows;
  if (i >= TRAINED_WEIGHTS) return;
  const long long at = 1LL * blockIdx.y * TRAINED_WEIGHTS + i;
  const float step = adam_step(sums[i] * scale, policy.first_moments[at], policy.second_moments[at], update.count);
  policy.weights[at] = policy.weights[at] * (1 - update.lr * update.weight_decay) - update.lr * step;
}
