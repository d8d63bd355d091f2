// The targets and the gradient of one update. Reference: Learner.loss in learn/dqn/learner.py.
#pragma once
#include "network.h"

constexpr int ROWS_AT_ONCE = 256;  // so that what a pass keeps stays in a core's cache
constexpr int NO_ACTION = -1;
constexpr float MARGIN = 0.05f;

// Some sequences of a batch. Their transitions are numbered from zero.
struct Part {
  const SequenceBatch& batch;
  Sequences seen;
  int first, transitions, steps = seen.count * seen.length;  // `first` is the batch's number of its first transition

  // Of the observation of a transition's sequence at an entry of `steps`.
  int place(int sequence, int entry) const { return sequence * batch.window + batch.steps[(first / batch.length + sequence) * Index(batch.span) + entry]; }

  // `visit(transition, sequence, step)`
  template <class Visit>
  void each(Visit visit) const {
    for (int sequence = 0, n = 0; sequence < seen.count; ++sequence)
      for (int step = 0; step < batch.length; ++step) visit(n++, sequence, step);
  }

  template <class Number>
  Lanes lanes_of(const Number* column, int row) const {
    Lanes values{};
    for (int lane = 0; lane < min(LANES, transitions - row); ++lane) values[lane] = column[first + row + lane];
    return values;
  }
};

// `visit(part, arena)` tells whether the arena sufficed. The first part is the largest.
template <class Visit>
void each_part(const SequenceBatch& batch, int inputs, Workspace& workspace, Visit visit) {
  const int at_once = max(ROWS_AT_ONCE / batch.length, 1);
  for (int sequence = 0; sequence < batch.sequences; sequence += at_once) {
    const int count = min(at_once, batch.sequences - sequence);
    const Sequences seen{batch.observations + Index(sequence) * batch.window * inputs, count, batch.window};
    if (!visit(Part{batch, seen, sequence * batch.length, count * batch.length}, Arena(workspace))) return;
  }
}

// Into `targets`, [outputs][the batch's transitions]. For double targets, `online` chooses the next action.
template <class Encoder>
bool find_targets(const NetworkConfig& config, const float* weights, const float* online, const Part& part, Arena arena, Tile targets) {
  const HeadConfig& head = config.head;
  const int span = part.batch.span, entries = part.seen.count * span, count = part.transitions, rows = padded(count);
  Network<Encoder> network(config, weights, arena, part.steps, entries);
  const Scores scores(head, arena, entries);
  const auto tile = [&](int features) { return arena.tile(features, rows); };
  const Tile values = tile(head.actions), next_values = tile(head.actions), following = tile(head.outputs), wanted = tile(head.outputs);
  int *const places = arena.ints(entries), *const now = arena.ints(count), *const next = arena.ints(count);
  Tile chooser = next_values;
  if (!arena.suffices()) return false;

  for (int sequence = 0; sequence < part.seen.count; ++sequence)
    for (int entry = 0; entry < span; ++entry) places[sequence * span + entry] = part.place(sequence, entry);
  part.each([&](int n, int sequence, int step) { now[n] = sequence * span + step, next[n] = sequence * span + part.batch.following[part.first + n]; });
  if (online) {
    Network<Encoder> choosing(config, online, arena, part.steps, entries);
    chooser = tile(head.actions);
    if (!arena.suffices()) return false;
    scores.compute(head, choosing.layer, choosing.encoder.encode(part.seen, places, entries), entries);
    gather(scores.means, head.actions, next, count, chooser);
  }
  scores.compute(head, network.layer, network.encoder.encode(part.seen, places, entries), entries);
  gather(scores.means, head.actions, now, count, values), gather(scores.means, head.actions, next, count, next_values);

  for (int row = 0; row < count; row += LANES) {
    const Lanes best = best_of(chooser, head.actions, row).action;
    for (int lane = 0; lane < LANES; ++lane) {
      const Tile outputs = scores.outputs + int(best[lane]) * head.outputs;
      const int from = next[min(row + lane, count - 1)];
      for (int i = 0; i < head.outputs; ++i) following.at(i, row + lane) = outputs.at(i, from);
    }
    const Lesson lesson{values, next_values, chooser, following, part.lanes_of(part.batch.action, row), part.lanes_of(part.batch.reward, row),
                        part.lanes_of(part.batch.discount, row)};
    with_head(head, [&](auto kind) { kind.target(lesson, row, wanted); });
  }
  for (int i = 0; i < head.outputs; ++i) memcpy(&targets.at(i, part.first), &wanted.at(i, 0), count * sizeof(float));
  return true;
}

// A loss needs only the outputs of one action in each row, so the rows go through the head's layer action by action.
struct PickedOutputs {
  const HeadConfig& head;
  const Dense& layer;
  Tile features, outputs, d_features;
  int* order;

  PickedOutputs(const HeadConfig& head, const Dense& layer, Arena& arena, int rows)
      : head(head), layer(layer), features(arena.tile(layer.inputs, rows)), outputs(arena.tile(head.outputs, rows)),
        d_features(arena.tile(layer.inputs, rows)), order(arena.ints(rows)) {}

  // `differentiate(count)` replaces `outputs` with their gradient, for the rows in `order`, and with zero for the rest of the band.
  template <class Differentiate>
  void backward(const int* picks, int transitions, Tile all_features, Tile d_all_features, Gradient gradient, Differentiate differentiate) const {
    for (int action = 0; action < head.actions; ++action) {
      int count = 0;
      for (int n = 0; n < transitions; ++n) order[count] = n, count += picks[n] == action;
      if (!count) continue;
      const Dense part = layer.part(action * head.outputs, head.outputs);
      gather(all_features, layer.inputs, order, count, features);
      part.apply(features, outputs, padded(count));
      differentiate(count);
      part.weight_gradient(outputs, features, padded(count), gradient);
      part.input_gradient(outputs, d_features, padded(count));
      scatter_add(d_features, layer.inputs, order, count, d_all_features);
    }
  }
};

// `value` in the lanes of the first `count` rows, and zero in the rest.
inline Lanes up_to(int count, int row, float value) {
  Lanes values{};
  for (int lane = 0; lane < LANES; ++lane) values[lane] = row + lane < count ? value : 0;
  return values;
}

struct Imitation {
  const long long* taught;  // for each of the batch's observations, or null
  float weight;
};

// Adds the part's `share` of the mean loss and of the head's metric to `means`, and that of their gradient to `gradient`.
template <class Encoder>
bool add_gradient(const NetworkConfig& config, const Part& part, Arena arena, Tile targets, Imitation imitation, float share, Gradient gradient,
                  double* means) {
  const HeadConfig& head = config.head;
  const int count = part.transitions, rows = padded(count);
  const bool needs_values = imitation.taught || head.bonus_is_online;
  Network<Encoder> network(config, gradient.weights, arena, part.steps, count, true);
  const Scores scores(head, arena, needs_values ? count : 0);
  const PickedOutputs picked(head, network.layer, arena, rows);
  const Tile d_features = arena.tile(config.encoder.width, rows), wanted = arena.tile(head.outputs, rows), bonus = arena.tile(1, rows);
  int *const places = arena.ints(count), *const taken = arena.ints(count), *const taught = arena.ints(count), *const rival = arena.ints(count);
  if (!arena.suffices()) return false;

  part.each([&](int n, int sequence, int step) {
    places[n] = part.place(sequence, step);
    taken[n] = part.batch.weight[part.first + n] > 0 ? part.batch.action[part.first + n] : NO_ACTION;
  });
  const Tile features = network.encoder.encode(part.seen, places, count);
  if (needs_values) scores.compute(head, network.layer, features, count);
  for (int row = 0; head.bonus_is_online && row < count; row += LANES) bonus(0, row) = Scalar{head}.bonus(scores.means, row, part.lanes_of(part.batch.action, row));
  clear(d_features, config.encoder.width, rows);

  picked.backward(taken, count, features, d_features, gradient, [&](int picks) {
    gather({targets.first + part.first, targets.stride}, head.outputs, picked.order, picks, wanted);
    for (int n = 0; head.bonus_is_online && n < picks; ++n) wanted.at(0, n) += bonus.at(0, picked.order[n]);
    for (int row = 0; row < padded(picks); row += LANES)
      with_head(head, [&](auto kind) {
        const Lanes shares = up_to(picks, row, share);
        const Loss loss = kind.learn(picked.outputs, wanted, row, shares);
        means[0] += sum(shares * loss.loss), means[1] += sum(shares * loss.metric);
      });
  });

  if (imitation.taught) {  // reference: margin_loss in learn/dqn/losses.py
    for (int n = 0; n < count; ++n) {
      const int lead = imitation.taught[Index(part.first / part.batch.length) * part.batch.window + places[n]];
      const auto score = [&](int action) { return scores.means.at(action, n) + (action == lead ? 0 : MARGIN); };
      int best = 0;
      for (int action = 1; action < head.actions; ++action) best = score(action) > score(best) ? action : best;
      const bool falls_short = taken[n] != NO_ACTION && best != lead;
      taught[n] = falls_short ? lead : NO_ACTION, rival[n] = falls_short ? best : NO_ACTION;
      if (falls_short) means[0] += share * imitation.weight * (score(best) - score(lead));
    }
    for (int side = -1; side <= 1; side += 2)
      picked.backward(side < 0 ? taught : rival, count, features, d_features, gradient, [&](int picks) {
        for (int row = 0; row < padded(picks); row += LANES)
          with_head(head, [&](auto kind) { kind.push(picked.outputs, row, up_to(picks, row, side * share * imitation.weight)); });
      });
  }
  network.encoder.backward(d_features, places, count, gradient);
  return true;
}
