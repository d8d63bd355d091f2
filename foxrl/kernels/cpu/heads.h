// The heads, on one action's outputs for a vector of rows. Reference: plugins/head/, and learn/dqn/losses.py.
//
// `mean` comes first, and may leave something else in the outputs. `learn` and `push` put a gradient in their place.
#pragma once
#include "config.h"
#include "tile.h"

// For each transition, what its target is made of. Values are [actions][rows].
struct Lesson {
  Tile values, next_values, chooser;  // the target network's, now and next; and those that choose the next action
  Tile following;                     // its outputs for that action, after `mean`
  Lanes action, reward, discount;
};

struct Loss { Lanes loss, metric; };

struct Best { Lanes value, action; };

// The first of the largest.
INLINE Best best_of(Tile values, int actions, int row) {
  Best best{values(0, row), Lanes{}};
  for (int action = 1; action < actions; ++action) {
    const Ints is_better = values(action, row) > best.value;
    best = {is_better ? values(action, row) : best.value, is_better ? all(action) : best.action};
  }
  return best;
}

INLINE Lanes of_action(Tile values, int actions, int row, Lanes action) {
  Lanes picked{};
  for (int other = 0; other < actions; ++other) picked = action == float(other) ? values(other, row) : picked;
  return picked;
}

struct Scalar : HeadConfig {
  Lanes mean(Tile outputs, int row) const { return outputs(0, row); }
  Lanes tail_mean(Tile outputs, int row) const { return outputs(0, row); }
  Lanes quantile(Tile outputs, int row, Lanes) const { return outputs(0, row); }

  // tau logsumexp(values / tau)
  Lanes soft_maximum(Tile values, int row) const {
    const Lanes top = best_of(values, actions, row).value;
    Lanes total{};
    for (int action = 0; action < actions; ++action) total += exp((values(action, row) - top) / tau);
    return top + tau * log(total);
  }

  Lanes bonus(Tile values, int row, Lanes action) const {
    return alpha * clamp(of_action(values, actions, row, action) - soft_maximum(values, row), floor, 0);
  }

  void target(const Lesson& lesson, int row, Tile wanted) const {
    const Lanes soft = soft_maximum(lesson.chooser, row);
    Lanes gain{}, total{};  // of the next values over the chooser's, under its soft policy
    for (int action = 0; action < actions; ++action) {
      const Lanes chance = exp((lesson.chooser(action, row) - soft) / tau);
      gain += chance * (lesson.next_values(action, row) - lesson.chooser(action, row)), total += chance;
    }
    wanted(0, row) = lesson.reward + lesson.discount * (soft + gain / total);
    if (!bonus_is_online) wanted(0, row) += bonus(lesson.values, row, lesson.action);
  }

  Loss learn(Tile outputs, Tile wanted, int row, Lanes share) const {
    const Lanes error = outputs(0, row) - wanted(0, row);
    outputs(0, row) = share * error;
    return {error * error / 2, Lanes{}};
  }

  void push(Tile outputs, int row, Lanes slope) const { outputs(0, row) = slope; }
};

struct ReturnsHead : HeadConfig {
  Lanes reward(const Lesson& lesson, int row) const {
    return lesson.reward + action_gap * (of_action(lesson.values, actions, row, lesson.action) - best_of(lesson.values, actions, row).value);
  }
};

struct Categorical : ReturnsHead {
  struct Softmax { Lanes top, total, mean; };

  float gap() const { return (vmax - vmin) / (outputs - 1); }

  // It leaves the chances, times their total.
  INLINE Softmax softmax(Tile logits, int row) const {
    const int atoms = outputs;
    Lanes tops[2] = {logits(0, row), logits(atoms - 1, row)}, total{}, moment{}, place = all(-(atoms - 1) / 2.f);
    for (int atom = 0; atom + 1 < atoms; atom += 2) tops[0] = max(logits(atom, row), tops[0]), tops[1] = max(logits(atom + 1, row), tops[1]);
    const Lanes top = max(tops[0], tops[1]);
    for (int atom = 0; atom < atoms; ++atom, place += 1) {
      const Lanes mass = logits(atom, row) = exp(logits(atom, row) - top);
      total += mass, moment += mass * place;  // about the middle, where float32 is finest
    }
    return {top, total, (vmin + vmax) / 2 + gap() * moment / total};
  }

  Lanes total_of(Tile chances, int row) const {
    Lanes total{};
    for (int atom = 0; atom < outputs; ++atom) total += chances(atom, row);
    return total;
  }

  Lanes mean(Tile logits, int row) const { return softmax(logits, row).mean; }

  Lanes tail_mean(Tile chances, int row) const {
    const Lanes tail = cvar * total_of(chances, row);
    Lanes so_far{}, above{};
    for (int atom = 0; atom + 1 < outputs; ++atom) above += max(tail - (so_far += chances(atom, row)), all(0));
    return vmin + gap() * above / tail;
  }

  Lanes quantile(Tile chances, int row, Lanes level) const {
    const Lanes mass = level * total_of(chances, row);
    Lanes so_far{}, below{};
    for (int atom = 0; atom + 1 < outputs; ++atom) below += (so_far += chances(atom, row)) <= mass ? all(1) : Lanes{};
    return vmin + gap() * below;
  }

  void target(const Lesson& lesson, int row, Tile wanted) const {
    const Lanes paid = reward(lesson, row), share = 1 / total_of(lesson.following, row);
    const float apart = gap(), last = outputs - 1;
    for (int atom = 0; atom < outputs; ++atom) wanted(atom, row) = Lanes{};
    for (int atom = 0; atom < outputs; ++atom) {
      Lanes moved = paid + lesson.discount * (vmin + apart * atom);
      if (loss_knee) moved = moved < -loss_knee ? -sqrt(max(loss_knee * (-2 * moved - loss_knee), all(0))) : moved;
      const Lanes place = clamp((moved - vmin) * (1 / apart), 0, last);
      const Ints below = __builtin_convertvector(place < last ? place : all(last - 1), Ints);  // NaN must not become an index
      const Lanes mass = lesson.following(atom, row) * share, upper = mass * (place - floats(below)), lower = mass - upper;
      for (int lane = 0; lane < LANES; ++lane) {
        float* const landing = &wanted.at(below[lane], row + lane);
        landing[0] += lower[lane], landing[wanted.stride] += upper[lane];
      }
    }
  }

  Loss learn(Tile logits, Tile wanted, int row, Lanes share) const {
    const float apart = gap();
    Lanes agreement{}, wanted_mean{};
    for (int atom = 0; atom < outputs; ++atom) agreement += wanted(atom, row) * logits(atom, row), wanted_mean += wanted(atom, row) * (vmin + apart * atom);
    const Softmax taken = softmax(logits, row);
    const Lanes error = taken.mean - wanted_mean, pull = 2 * mean_weight * error, scale = share / taken.total;
    for (int atom = 0; atom < outputs; ++atom)
      logits(atom, row) = scale * logits(atom, row) * (1 + pull * (vmin + apart * atom - taken.mean)) - share * wanted(atom, row);
    return {taken.top + log(taken.total) - agreement + mean_weight * error * error, wanted(0, row) + wanted(outputs - 1, row)};
  }

  void push(Tile logits, int row, Lanes slope) const {
    const Softmax picked = softmax(logits, row);
    for (int atom = 0; atom < outputs; ++atom) logits(atom, row) *= slope / picked.total * (vmin + gap() * atom - picked.mean);
  }
};

struct Quantiles : ReturnsHead {
  Lanes mean(Tile estimates, int row) const { return mean_of_lowest(estimates, row, outputs); }
  Lanes tail_mean(Tile estimates, int row) const { return mean_of_lowest(estimates, row, cvar * outputs); }

  Lanes mean_of_lowest(Tile estimates, int row, float count) const {
    Lanes total{};
    for (int i = 0; i < outputs && i < count; ++i) total += min(count - i, 1.f) * estimates(i, row);
    return total / count;
  }

  Lanes quantile(Tile estimates, int row, Lanes level) const {
    Lanes drawn = estimates(0, row);
    for (int i = 1; i < outputs; ++i) drawn = level * float(outputs) >= float(i) ? estimates(i, row) : drawn;
    return drawn;
  }

  void target(const Lesson& lesson, int row, Tile wanted) const {
    const Lanes paid = reward(lesson, row);
    for (int i = 0; i < outputs; ++i) wanted(i, row) = paid + lesson.discount * lesson.following(i, row);
  }

  Loss learn(Tile estimates, Tile wanted, int row, Lanes share) const {
    const float each = 1.f / outputs, steepness = 1 / kappa;
    const Lanes error = mean(estimates, row) - mean(wanted, row);
    Lanes loss{};
    for (int i = 0; i < outputs; ++i) {
      const float level = (i + 0.5f) * each;
      Lanes pull{};
      for (int j = 0; j < outputs; ++j) {
        const Lanes miss = wanted(j, row) - estimates(i, row), slope = clamp(miss * steepness, -1, 1);
        const Lanes weighted = (miss < 0 ? all(1 - level) : all(level)) * slope;
        pull += weighted, loss += weighted * (miss - kappa / 2 * slope);
      }
      estimates(i, row) = share * each * (2 * mean_weight * error - each * pull);
    }
    return {loss * each * each + mean_weight * error * error, Lanes{}};
  }

  void push(Tile estimates, int row, Lanes slope) const {
    for (int i = 0; i < outputs; ++i) estimates(i, row) = slope / float(outputs);
  }
};
