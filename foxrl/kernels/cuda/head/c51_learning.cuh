// Reference: C51.loss in plugins/head/c51.py, and its gradient by autograd.
#pragma once
#include "head/c51.cuh"
#include "head/per_action_learning.cuh"
#include "targets.cuh"

template <int IN, int ACTIONS, int ATOMS, bool CAUTIOUS>
struct Learning<C51<IN, ACTIONS, ATOMS, CAUTIOUS>> : PickedOutputs<PerAction<IN, ACTIONS, ATOMS>> {
  using Net = C51<IN, ACTIONS, ATOMS, CAUTIOUS>;
  using Picked = typename Learning::PickedOutputs;
  static constexpr int ENTRIES = Picked::ENTRIES, PER_LANE = Picked::PER_LANE, SCRATCH = 2 * ENTRIES + 1;
  static constexpr float WHOLE_MASS = 1 << 30;  // in integers, whose sums do not depend on their order

  // One row's softmax, spread over a team.
  struct Chances {
    float chance[PER_LANE], log_chance[PER_LANE];
    int place;

    DEVICE Chances(Column logits, int place) : place(place) {
      float top = -INFINITY, total = 0;
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j) top = fmaxf(top, log_chance[j] = Picked::is_output(place, j) ? logits[TEAM * j + place] : -INFINITY);
      top = max_of_team(top);
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j) total += chance[j] = fast_exp(log_chance[j] -= top);
      total = sum_of_team(total);
      const float share = fast_reciprocal(total), log_total = __logf(total);
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j) chance[j] *= share, log_chance[j] -= log_total;
    }

    DEVICE float mean_atom() const {
      float sum = 0;
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j) sum += chance[j] * Picked::output(place, j);
      return sum_of_team(sum);
    }
  };

  static DEVICE void learn(Outputs online, Outputs target, Tile chooser, Transitions& steps, Gradients gradients, Tile scratch) {
    const Tile logits = scratch, next_logits = logits + ENTRIES;
    // In the place of a row's next logits, once its team has read those.
    const auto mass_on = [&](int atom, int row) { return reinterpret_cast<int*>(&next_logits(atom, row)); };
    const typename Net::Settings settings = Net::settings(online.weights);
    const float atoms_a_unit = fast_reciprocal(settings.gap);
    Picked::store_both(online, target, chooser, steps, logits, next_logits);

    each_row([&](int row, int place) {
      const int action = steps.action[row];
      if (!__any_sync(ALL_LANES, action != NO_ACTION)) return;
      const float reward = Picked::reward(target, steps, row, settings.action_gap), discount = steps.discount[row];
      const Chances next(next_logits.column(row), place), taken(logits.column(row), place);
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j) next_logits(TEAM * j + place, row) = 0;
      __syncwarp();
      float moved[PER_LANE], target_atom = 0;
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j) moved[j] = reward + discount * (settings.lowest + settings.gap * Picked::output(place, j));
      if (settings.knee < INFINITY) {
#pragma unroll
        for (int j = 0; j < PER_LANE; ++j) moved[j] = compress_losses(moved[j], settings.knee);
      }
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j) {  // an entry without an atom has no chance, and so adds nothing
        const AtomProjection landing(moved[j], settings.lowest, atoms_a_unit, ATOMS);
        const float mass = next.chance[j] * WHOLE_MASS, upper = mass * (landing.place - landing.below);
        atomicAdd(mass_on(landing.below, row), __float2int_rn(mass - upper));
        atomicAdd(mass_on(landing.below + 1, row), __float2int_rn(upper));
        target_atom += next.chance[j] * landing.place;
      }
      __syncwarp();

      const float mean_atom = taken.mean_atom(), error = settings.gap * (mean_atom - sum_of_team(target_atom));
      const float pull = 2 * settings.mean_weight * error * settings.gap;
      float masses[PER_LANE], cross_entropy = 0;
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j) masses[j] = Picked::is_output(place, j) ? *mass_on(Picked::output(place, j), row) / WHOLE_MASS : 0;
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j) {
        cross_entropy -= Picked::is_output(place, j) ? masses[j] * taken.log_chance[j] : 0;
        logits(TEAM * j + place, row) = taken.chance[j] - masses[j] + pull * taken.chance[j] * (Picked::output(place, j) - mean_atom);
      }
      cross_entropy = sum_of_team(cross_entropy);
      if (place == 0 && action != NO_ACTION) {
        steps.loss[row] = cross_entropy + settings.mean_weight * error * error;
        steps.metric[row] = (*mass_on(0, row) + *mass_on(ATOMS - 1, row)) / WHOLE_MASS;
      }
    });
    sync_workers();
    Picked::backward(online, steps.action, logits, gradients);
  }

  // Adds the gradient of `slope` times each row's mean of its pick.
  static DEVICE void push(Outputs online, const int* picks, float slope, Gradients gradients, Tile logits) {
    Picked::store_picked(online, picks, logits);
    sync_workers();
    each_row([&](int row, int place) {
      const Chances picked(logits.column(row), place);
      const float mean_atom = picked.mean_atom(), pull = slope * Net::settings(online.weights).gap;
#pragma unroll
      for (int j = 0; j < PER_LANE; ++j) logits(TEAM * j + place, row) = pull * picked.chance[j] * (Picked::output(place, j) - mean_atom);
    });
    sync_workers();
    Picked::backward(online, picks, logits, gradients);
  }
};
