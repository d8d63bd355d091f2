// Reference: C51.loss in plugins/head/c51.py, and its gradient by autograd.
// Only one action's logits are stored for each row.
#pragma once
#include "dense_learning.cuh"
#include "head/c51.cuh"
#include "targets.cuh"

template <int IN, int ACTIONS, int ATOMS>
struct Learning<C51<IN, ACTIONS, ATOMS>> {
  using Net = C51<IN, ACTIONS, ATOMS>;
  using Layer = typename Net::Layer;
  static constexpr int SLOTS = Net::SLOTS, OWN = SLOTS / TEAM;
  static constexpr int SCRATCH = 2 * SLOTS + ATOMS + 1;
  static constexpr bool NEEDS_ONLINE_VALUES = false;
  static constexpr float WHOLE_MASS = 1 << 30;  // in integers, whose sums do not depend on their order

  // One row's softmax, spread over a team. A lane has its place in each block of slots.
  struct Chances {
    float chance[OWN], log_chance[OWN];

    static DEVICE int atom(int place, int j) { return place / 2 * Net::RUN + 2 * j + place % 2; }
    static DEVICE bool is_atom(int place, int j) { return 2 * j + place % 2 < Net::RUN && atom(place, j) < ATOMS; }

    DEVICE Chances(Column logits, int place) {
      float top = -INFINITY, total = 0;
#pragma unroll
      for (int j = 0; j < OWN; ++j) top = fmaxf(top, log_chance[j] = is_atom(place, j) ? logits[TEAM * j + place] : -INFINITY);
      top = max_of_team(top);
#pragma unroll
      for (int j = 0; j < OWN; ++j) total += chance[j] = fast_exp(log_chance[j] -= top);
      total = sum_of_team(total);
      const float share = fast_reciprocal(total), log_total = __logf(total);
#pragma unroll
      for (int j = 0; j < OWN; ++j) chance[j] *= share, log_chance[j] -= log_total;
    }

    DEVICE float mean_atom(int place) const {
      float sum = 0;
#pragma unroll
      for (int j = 0; j < OWN; ++j) sum += chance[j] * atom(place, j);
      return sum_of_team(sum);
    }
  };

  static DEVICE void picked_logits(Outputs network, const int* picks, Tile logits) {
#pragma unroll 1
    for (int task = worker(); task < Net::TASKS; task += WORKERS) {
      const int action = task / BANDS, row = task % BANDS * BAND + 2 * quad();
      const bool wanted[2] = {picks[row] == action, picks[row + 1] == action};
      if (!__any_sync(ALL_LANES, wanted[0] || wanted[1])) continue;
      float sums[Net::BLOCKS][4];
      Layer::band(network.weights + action * Layer::WEIGHTS, network.features, 0, row, sums);
      store_sums<SLOTS>(sums, 0, row, [&](int slot, int at, float value) {
        if (wanted[at - row]) logits(slot, at) = value;
      });
    }
  }

  static DEVICE void backward(Outputs online, const int* picks, Tile d_logits, Gradients gradients) {
    const auto add = [&](int i, int row, float d) { gradients.features(i, row) += d; };
    input_gradient<Layer, ACTIONS>(online.weights, d_logits, add, picks);
    weight_gradient<Layer, ACTIONS>(gradients.weights, d_logits, online.features, picks);
  }

  static DEVICE void learn(Outputs online, Outputs target, Tile chooser, Transitions& steps, Gradients gradients, Tile scratch) {
    const Tile logits = scratch, next_logits = logits + SLOTS, masses = next_logits + SLOTS;
    int* const best = reinterpret_cast<int*>(&masses(ATOMS, 0));
    const auto mass_on = [&](int atom, int row) { return reinterpret_cast<int*>(&masses(atom, row)); };
    const typename Net::Settings settings = Net::settings(online.weights);

    if (thread_in_block() < ROWS) best[thread_in_block()] = argmax<ACTIONS>(chooser.column(thread_in_block()));
    each_cell<ATOMS>([&](int atom, int row) { *mass_on(atom, row) = 0; });
    picked_logits(online, steps.action, logits);
    sync_workers();
    picked_logits(target, best, next_logits);
    sync_workers();

    each_row([&](int row, int place) {
      const int action = steps.action[row];
      if (!__any_sync(ALL_LANES, action != NO_ACTION)) return;
      const Column values = target.values.column(row);
      const float reward = steps.reward[row] + settings.action_gap * (values[max(action, 0)] - values[argmax<ACTIONS>(values)]);
      const Chances next(next_logits.column(steps.next[row]), place);
      float target_atom = 0;
#pragma unroll
      for (int j = 0; j < OWN; ++j) {
        if (!Chances::is_atom(place, j)) continue;
        const float moved = reward + steps.discount[row] * (settings.lowest + settings.gap * Chances::atom(place, j));
        const Landing landing(moved, settings.knee, settings.lowest, fast_reciprocal(settings.gap), ATOMS);
        const float mass = next.chance[j] * WHOLE_MASS, upper = mass * (landing.place - landing.below);
        atomicAdd(mass_on(landing.below, row), __float2int_rn(mass - upper));
        atomicAdd(mass_on(landing.below + 1, row), __float2int_rn(upper));
        target_atom += next.chance[j] * landing.place;
      }
      __syncwarp();

      const Chances taken(logits.column(row), place);
      const float mean_atom = taken.mean_atom(place), error = settings.gap * (mean_atom - sum_of_team(target_atom));
      const float pull = 2 * settings.mean_weight * error * settings.gap;
      float cross_entropy = 0;
#pragma unroll
      for (int j = 0; j < OWN; ++j) {
        float d = 0;
        if (Chances::is_atom(place, j)) {
          const float mass = *mass_on(Chances::atom(place, j), row) / WHOLE_MASS;
          cross_entropy -= mass * taken.log_chance[j];
          d = taken.chance[j] - mass + pull * taken.chance[j] * (Chances::atom(place, j) - mean_atom);
        }
        logits(TEAM * j + place, row) = d;
      }
      cross_entropy = sum_of_team(cross_entropy);
      if (place == 0 && action != NO_ACTION) {
        steps.loss[row] = cross_entropy + settings.mean_weight * error * error;
        steps.metric[row] = (*mass_on(0, row) + *mass_on(ATOMS - 1, row)) / WHOLE_MASS;
      }
    });
    sync_workers();
    backward(online, steps.action, logits, gradients);
  }

  // Adds the gradient of `slope` times each row's value of its pick.
  static DEVICE void push(Outputs online, const int* picks, float slope, Gradients gradients, Tile logits) {
    picked_logits(online, picks, logits);
    sync_workers();
    each_row([&](int row, int place) {
      const Chances picked(logits.column(row), place);
      const float mean_atom = picked.mean_atom(place), pull = slope * Net::settings(online.weights).gap;
#pragma unroll
      for (int j = 0; j < OWN; ++j) logits(TEAM * j + place, row) = pull * picked.chance[j] * (Chances::atom(place, j) - mean_atom);
    });
    sync_workers();
    backward(online, picks, logits, gradients);
  }
};
