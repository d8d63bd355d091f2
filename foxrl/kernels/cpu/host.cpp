// The built-in networks as a library for the CPU. It is built once for each width of vector. learn/compiled.py calls it.
// Every argument is a pointer, a 64-bit integer or a double.
#include "acting.h"
#include "learning.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

EXPORT int play_episodes(Workspace& workspace, const NetworkConfig& config, const float* weights, const Episodes& episodes, Index first, Index stop) {
  return with_encoder(config, [&](auto chosen) { return play<typename decltype(chosen)::Is>(config, weights, Arena(workspace), episodes, first, stop); });
}

// For a live episode, whose memory stays in the workspace. It returns -1 if the network's outputs are not finite.
EXPORT int greedy_action(Workspace& workspace, const NetworkConfig& config, const float* weights, const float* observation, const Index& step) {
  return with_encoder(config, [&](auto chosen) { return decide<typename decltype(chosen)::Is>(config, weights, Arena(workspace), observation, step); });
}

// [actions, sequences x length]: the expected returns.
EXPORT void action_means(Workspace& workspace, const NetworkConfig& config, const float* weights, const float* observations, Index sequences,
                         Index length, float* means) {
  with_encoder(config, [&](auto chosen) {
    Arena arena(workspace);
    Network<typename decltype(chosen)::Is> network(config, weights, arena, length, length);
    const Scores scores(config.head, arena, length);
    int* const places = arena.ints(length);
    if (!arena.suffices()) return;
    for (int step = 0; step < length; ++step) places[step] = step;
    for (Index sequence = 0; sequence < sequences; ++sequence) {
      const Sequences seen{observations + sequence * length * config.encoder.inputs, 1, int(length)};
      scores.compute(config.head, network.layer, network.encoder.encode(seen, places, length), length);
      for (int action = 0; action < config.head.actions; ++action)
        memcpy(means + (action * sequences + sequence) * length, &scores.means.at(action, 0), length * sizeof(float));
    }
  });
}

// `targets` is [outputs, transitions]. `online` is null, unless it chooses the next action.
EXPORT void batch_targets(Workspace& workspace, const NetworkConfig& config, const float* weights, const float* online, const SequenceBatch& batch,
                          float* targets) {
  each_part(batch, config.encoder.inputs, workspace, [&](const Part& part, Arena arena) {
    return with_encoder(config, [&](auto chosen) {
      return find_targets<typename decltype(chosen)::Is>(config, weights, online, part, arena, {targets, batch.sequences * batch.length});
    });
  });
}

// It adds to `gradient`, and to `means`: the loss and the head's metric.
EXPORT void batch_gradient(Workspace& workspace, const NetworkConfig& config, const float* weights, const SequenceBatch& batch, float* targets,
                           const Index* taught, double imitation, float* gradient, double* means) {
  const int transitions = batch.sequences * batch.length;
  int learnt = 0;
  for (int n = 0; n < transitions; ++n) learnt += batch.weight[n] > 0;
  each_part(batch, config.encoder.inputs, workspace, [&](const Part& part, Arena arena) {
    return with_encoder(config, [&](auto chosen) {
      return add_gradient<typename decltype(chosen)::Is>(config, part, arena, {targets, transitions}, {taught, float(imitation)}, 1.f / learnt,
                                                         {weights, gradient}, means);
    });
  });
}

// Clipping, AdamW or SGD, and averaging. Reference: Learner.update in learn/dqn/learner.py.
EXPORT void optimise(float* __restrict weights, const float* __restrict gradient, float* __restrict moments, float* __restrict average, Index size,
                     Index is_adam, Index count, double lr, double weight_decay, double grad_clip, double averaging) {
  constexpr double FIRST_KEPT = 0.9, SECOND_KEPT = 0.999, EPSILON = 1e-8;  // torch's defaults
  const float first_scale = 1 / (1 - pow(FIRST_KEPT, count)), second_scale = 1 / (1 - pow(SECOND_KEPT, count)), most = grad_clip;
  for (Index i = 0; i < size; ++i) {
    float change = min(max(gradient[i], -most), most);
    if (is_adam) {
      const float first = moments[i] += float(1 - FIRST_KEPT) * (change - moments[i]);
      const float second = moments[size + i] += float(1 - SECOND_KEPT) * (change * change - moments[size + i]);
      change = first * first_scale / (sqrtf(second * second_scale) + float(EPSILON));
    }
    weights[i] = weights[i] * float(1 - lr * weight_decay) - float(lr) * change;
    average[i] += float(averaging) * (weights[i] - average[i]);
  }
}
