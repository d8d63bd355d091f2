// Plays whole episodes, a band at a time. Reference: CpuEngine in learn/engines/cpu.py, with plugins/selector/.
#pragma once
#include "network.h"

// Episodes in the simulator's library: its batch, and its functions `observe_some` and `act_some`.
struct Episodes {
  const void* batch;
  const void* observe;
  const void* act;
  const long long* commands;  // of each action
  unsigned char* actions;     // [episodes, horizon]
  float* observations;        // [episodes, horizon, inputs], or null
  int horizon, draws, ends_when_flat, selector;
  float exploration;
};

struct Chooser {
  const Episodes& episodes;
  Scores scores;
  Tile values, drawn, draws;

  Chooser(const HeadConfig& head, const Episodes& episodes, Arena& arena)
      : episodes(episodes), scores(head, arena, BAND), values(arena.tile(head.actions, BAND)), drawn(arena.tile(head.actions, BAND)),
        draws(arena.tile(episodes.draws, BAND)) {}

  // After `scores.compute`.
  template <class Head>
  Lanes choose(const Head& head, int row) const {
    const int actions = head.actions;
    const auto outputs_of = [&](int action) { return scores.outputs + action * head.outputs; };
    const Lanes best_mean = best_of(scores.means, actions, row).value;
    for (int action = 0; action < actions; ++action) {
      const Lanes mean = scores.means(action, row);
      // The action gap has pushed the returns of all but the best action down, by this much.
      values(action, row) = head.cvar < 1 ? head.tail_mean(outputs_of(action), row) + head.action_gap * (best_mean - mean) : mean;
      if (episodes.selector == SOFTMAX) values(action, row) -= log(-log(draws(action, row)));
      if (episodes.selector == THOMPSON) drawn(action, row) = head.quantile(outputs_of(action), row, draws(action, row));
    }
    if (episodes.selector == THOMPSON) {
      const Lanes top = best_of(drawn, actions, row).value;
      for (int action = 0; action < actions; ++action) values(action, row) = drawn(action, row) == top ? values(action, row) : all(-INFINITY);
    }
    const Lanes best = best_of(values, actions, row).action;
    if (episodes.selector != EPSILON) return best;
    return draws(episodes.draws - 2, row) < episodes.exploration ? draws(episodes.draws - 1, row) * float(actions) : best;
  }
};

// [count][width] to [width][count].
inline void transpose(const float* table, int count, int width, Tile tile) {
  for (int row = 0; row < count; ++row)
    for (int i = 0; i < width; ++i) tile.at(i, row) = table[row * width + i];
}

// It tells whether the network's outputs stayed finite.
template <class Encoder>
bool play(const NetworkConfig& config, const float* weights, Arena arena, const Episodes& episodes, Index first, Index stop) {
  const auto observe = reinterpret_cast<int (*)(const void*, Index, Index, float*, Index, float*, Index)>(episodes.observe);
  const auto act = reinterpret_cast<void (*)(const void*, Index, Index, const Index*, const int*)>(episodes.act);
  const int inputs = config.encoder.inputs, draws = episodes.selector == GREEDY ? 0 : episodes.draws;
  Network<Encoder> network(config, weights, arena, 0, BAND);
  const Chooser chooser(config.head, episodes, arena);
  const Tile observations = arena.tile(inputs, BAND);
  float *const seen = arena.floats(BAND * inputs), *const uniforms = arena.floats(BAND * draws);
  if (!arena.suffices()) return true;

  Lanes check{};
  for (; first < stop; first += BAND) {
    const int count = min<Index>(stop - first, BAND);
    clear(observations, inputs, BAND), clear(chooser.draws, draws, BAND);
    network.encoder.start();
    for (int step = 0; step < episodes.horizon; ++step) {
      int actions[BAND] = {};
      // Once every parent is filled, nothing is left to decide.
      if (observe(episodes.batch, first, count, seen, inputs, uniforms, draws) || !episodes.ends_when_flat) {
        transpose(seen, count, inputs, observations), transpose(uniforms, count, draws, chooser.draws);
        chooser.scores.compute(config.head, network.layer, network.encoder.step(observations, step), BAND);
        each_cell(config.head.actions, BAND, [&](int action, int row) { check += 0 * chooser.scores.means(action, row); });
        for (int row = 0; row < count; row += LANES)
          with_head(config.head, [&](auto head) {
            const Ints chosen = __builtin_convertvector(chooser.choose(head, row), Ints);
            memcpy(actions + row, &chosen, sizeof chosen);
          });
        for (int n = 0; n < count; ++n) {
          const Index at = (first + n) * episodes.horizon + step;
          episodes.actions[at] = actions[n];
          if (episodes.observations) memcpy(episodes.observations + at * inputs, seen + n * inputs, inputs * sizeof(float));
        }
      }
      act(episodes.batch, first, count, episodes.commands, actions);
    }
  }
  return sum(check) == 0;
}

// One step of one episode, as the first of a band.
template <class Encoder>
int decide(const NetworkConfig& config, const float* weights, Arena arena, const float* observation, int step) {
  const Episodes greedy{};
  Network<Encoder> network(config, weights, arena, 0, BAND);
  const Chooser chooser(config.head, greedy, arena);
  const Tile observations = arena.tile(config.encoder.inputs, BAND);
  if (!arena.suffices()) return 0;

  if (step == 0) network.encoder.start();
  clear(observations, config.encoder.inputs, BAND), transpose(observation, 1, config.encoder.inputs, observations);
  chooser.scores.compute(config.head, network.layer, network.encoder.step(observations, step), BAND);
  float check = 0, action = 0;
  for (int i = 0; i < config.head.actions; ++i) check += 0 * chooser.scores.means.at(i, 0);
  with_head(config.head, [&](auto head) { action = chooser.choose(head, 0)[0]; });
  return check == 0 ? action : -1;
}
