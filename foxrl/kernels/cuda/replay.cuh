// Samples the replay into a tile. Reference: Replay.draw, Replay.add and Replay.sequences in learn/dqn/replay.py.
// Composed with: INPUTS and CONTEXT.
#pragma once
#include "dense.cuh"
#include "sim/core/rng.h"
#include "training.cuh"

struct Sequence { int entry, first; };

// A tile's steps, and where their observations lie.
struct Listed {
  Transitions steps;
  long long source[ROWS];
  unsigned learning[ROWS / LANES];  // a bit for each row

  DEVICE bool is_empty() const { return !(learning[0] | learning[1]); }
};

struct Replay {
  const Batch& batch;
  const EntryStats& entry_stats;
  const DqnConfig& dqn_config;
  const Schedule& schedule;
  int member, horizon;

  DEVICE Sequence draw(int update, int sequence) const {
    const CounterRng draws{schedule.replay_key, sequence, update};
    const int filled = filled_entries(schedule, batch), overhang = dqn_config.length - 1;
    if (dqn_config.length == horizon) return {int(draws.below(filled)), 0};
    if (!entry_stats.places) {
      const long long place = draws.below(1LL * filled * (horizon + overhang));
      return {int(place / (horizon + overhang)), int(place % (horizon + overhang)) - overhang};
    }
    const long long* places = entry_stats.places + member * batch.entries;
    const long long place = draws.below(places[filled - 1]);
    int low = 0;
    for (int high = filled - 1; low < high;) {
      const int middle = (low + high) / 2;
      if (places[middle] > place) high = middle;
      else low = middle + 1;
    }
    return {low, int(place - (low ? places[low - 1] : 0)) - overhang};
  }

  // Steps to learn from in a tile. With memory, its rows are their context, they, and the steps that they bootstrap
  // from. Without, one half holds steps from anywhere, and the other what each bootstraps from.
  DEVICE int piece() const { return CONTEXT > 1 ? ROWS - (CONTEXT - 1) - dqn_config.n_step : ROWS / 2; }

  // Steps in the return from `step`: n, or those before a later one that changes the position.
  DEVICE int reach_from(long long entry, int step) const {
    int reach = schedule.n_step;
    const float* positions = batch.observations + entry * horizon * INPUTS + dqn_config.position_input;
    // Backwards and with no early exit, so that the loads need not wait for each other.
    for (int ahead = min(reach - 1, horizon - 2 - step); ahead > 0 && dqn_config.position_input >= 0; --ahead)
      if (positions[(step + ahead) * INPUTS] != positions[(step + ahead + 1) * INPUTS]) reach = ahead;
    return reach;
  }

  // One `tile` of `count` sequences of `length` steps, which `sequence_at(index)` gives. Two warps call it.
  template <class SequenceAt>
  DEVICE void list(int tile, int count, int length, SequenceAt sequence_at, Listed& listed) const {
    const int row = thread_in_block() % ROWS;
    Transitions& steps = listed.steps;
    // A whole episode's first piece needs no context, and learns from those rows too.
    const int more = length == horizon ? CONTEXT - 1 : 0;
    const int pieces = ceil_div(max(length - more, 1), piece()), place = tile * piece() + row % (ROWS / 2);
    const int index = CONTEXT > 1 ? tile / pieces : place / length;
    const Sequence sequence = sequence_at(min(index, count - 1));
    const int first = sequence.first + (CONTEXT > 1 ? tile % pieces * piece() + more : place % length);
    const long long entry = member * batch.entries + sequence.entry;
    const int from = CONTEXT > 1 ? max(first - (CONTEXT - 1), 0) + row : max(first, 0);
    const long long early = entry * horizon + min(from, horizon - 1);  // fetched while the entry's length is
    prefetch(batch.observations + early * INPUTS), prefetch(batch.actions + early), prefetch(batch.rewards + early);
    const int reach = reach_from(entry, from);
    const int step = CONTEXT > 1 ? from : from + row / (ROWS / 2) * reach;
    const int end = entry_stats.lengths[entry];
    const bool learns = index < count && step >= (first == more ? 0 : first) && step < min(sequence.first + length, end) &&
                        (CONTEXT > 1 ? step < first + piece() : row < ROWS / 2 && first >= 0);
    listed.source[row] = entry * horizon + min(step, horizon - 1);
    steps.action[row] = learns ? batch.actions[listed.source[row]] : NO_ACTION;
    steps.next[row] = row + (!learns ? 0 : CONTEXT > 1 ? reach : ROWS / 2);
    steps.loss[row] = steps.metric[row] = 0;
    float reward = 0, discount = 1;
    for (int ahead = step; learns && ahead < min(step + reach, end); ++ahead) {
      const bool is_last = ahead == end - 1;
      reward += discount * (!dqn_config.terminal_reward ? batch.rewards[entry * horizon + ahead] : is_last ? entry_stats.results[entry] : 0);
      discount *= is_last ? 0 : schedule.gamma;
    }
    steps.reward[row] = reward / schedule.reward_scale, steps.discount[row] = discount;
    if (const unsigned learning = __ballot_sync(ALL_LANES, learns); lane() == 0) listed.learning[row / LANES] = learning;
  }

  DEVICE void load(const Listed& listed, Tile observations) const {
    if (thread_in_block() == 0) first_band_of_head() = listed.learning[0] ? (__ffs(listed.learning[0]) - 1) / BAND : LANES / BAND;
    load_rows<INPUTS>(observations, [&](int row) { return batch.observations + listed.source[row] * INPUTS; });
    sync_workers();
  }
};
