// Reference: plugins/encoder/mamba2.py.
//
// One forward pass serves both uses. When learning, rows are the steps of sequences end to end, and a lag is that many rows
// back. When playing, they are a band of episodes, and a lag is an earlier band in a ring.
#pragma once
#include "config.h"
#include "dense.h"

constexpr int CONV_WIDTH = 4;

class Mamba2 {
 public:
  static constexpr int MOST_WINDOW = 256;
  static constexpr float NORM_EPSILON = 1e-5f;

  // Its sequences have `steps` in all, of which up to `places` are wanted. Playing has no steps.
  Mamba2(const EncoderConfig& config, Parameters& parameters, Arena& arena, int steps, int places, bool learns)
      : width(config.width), heads(config.heads), state(config.state), window(config.window), head_width(width / heads),
        channels(width + 2 * state), lags(max(window, CONV_WIDTH)), rows(steps ? padded(steps) : BAND) {
    conv_weight = parameters.take(CONV_WIDTH * channels), conv_bias = parameters.take(channels);
    dt_bias = parameters.take(heads), log_decay_rate = parameters.take(heads), skip = parameters.take(heads);
    norm_weight = parameters.take(width);
    embed = Dense::from(parameters, config.inputs, width);
    project = Dense::from(parameters, width, width + channels + heads, false);
    output = Dense::from(parameters, width, width, false);

    const int margin = steps ? lags : 0, remembered = steps ? rows : lags * BAND;
    const auto plain = [&](int features) { return arena.tile(features, rows); };
    const auto lagged = [&](int features) { return arena.tile(features, remembered, margin); };
    inputs = plain(config.inputs), follows = arena.tile(CONV_WIDTH, rows, margin), features = plain(width), wanted = arena.tile(width, places);
    z = plain(width), raw_dt = plain(heads), y = plain(width), gated = plain(width), norm = plain(1), normed = plain(width);
    raw = lagged(channels), mixed = lagged(channels), dt = lagged(heads), decay = lagged(heads);
    overlap = plain(window), weight = arena.tile(heads * window, rows, margin);
    if (learns) {
      embedded = plain(width), d_features = plain(width), d_y = lagged(width), d_mixed = lagged(channels);
      d_overlap = lagged(window), d_dt_by_lag = lagged(heads * window);
    }
  }

  void start() {
    clear(raw, channels, lags * BAND), clear(mixed, channels, lags * BAND), clear(dt, heads, lags * BAND), clear(decay, heads, lags * BAND);
    each_cell(CONV_WIDTH, BAND, [&](int lag, int row) { follows(lag, row) = all(1); });
  }

  Tile step(Tile observations, int step) {
    for (int lag = 0; lag < lags; ++lag) back[lag] = (step + lags - lag) % lags * BAND;
    forward(observations);
    return features;
  }

  Tile encode(const Sequences& seen, const int* places, int count) {
    const int steps = seen.count * seen.length;
    for (int lag = 0; lag < lags; ++lag) back[lag] = -lag;
    for (int row = 0; row < rows; ++row)
      for (int i = 0; i < embed.inputs; ++i) inputs.at(i, row) = row < steps ? seen.observations[Index(row) * embed.inputs + i] : 0;
    for (int row = 0, step = 0; row < rows; ++row, step = step + 1 < seen.length ? step + 1 : 0)
      for (int lag = 0; lag < CONV_WIDTH; ++lag) follows.at(lag, row) = step >= lag;
    forward(inputs);
    gather(features, width, places, count, wanted);
    return wanted;
  }

  // Of the latest `encode`.
  void backward(Tile d_wanted, const int* places, int count, Gradient gradient) const;

 private:
  const int width, heads, state, window, head_width, channels, lags, rows;  // the channels are x, b and c
  const float *conv_weight, *conv_bias, *dt_bias, *log_decay_rate, *skip, *norm_weight;
  Dense embed, project, output;
  int back[MOST_WINDOW];  // where the rows of each lag lie, in a tile that is read with lags

  Tile raw, mixed, dt, decay;  // these are read with lags; `raw` comes before the convolution
  Tile follows;                // for each lag of the convolution, 1 unless it reaches out of the sequence
  Tile overlap, weight;        // by lag: of c with the earlier b; and for each head, of the earlier x
  Tile inputs, z, raw_dt, y, gated, norm, normed, features, wanted;
  Tile embedded{}, d_features{}, d_y{}, d_mixed{}, d_overlap{}, d_dt_by_lag{};  // only for learning

  INLINE Lanes earlier(Tile tile, int i, int row, int lag) const { return tile.unaligned(i, row + back[lag]); }
  INLINE Tile now(Tile tile) const { return {tile.first + back[0], tile.stride}; }
  INLINE float tap(int lag, int i) const { return conv_weight[(CONV_WIDTH - 1 - lag) * channels + i]; }

  INLINE Lanes convolved(int i, int row) const {
    Lanes total = all(conv_bias[i]);
    for (int lag = 0; lag < CONV_WIDTH; ++lag) total += tap(lag, i) * follows(lag, row) * earlier(raw, i, row, lag);
    return total;
  }

  void forward(Tile observations) const {
    embed.apply(observations, features, rows);
    if (embedded.first) each_cell(width, rows, [&](int i, int row) { embedded(i, row) = features(i, row); });
    project.part(0, width).apply(features, z, rows);
    project.part(width, channels).apply(features, now(raw), rows);
    project.part(width + channels, heads).apply(features, raw_dt, rows);
    each_cell(channels, rows, [&](int i, int row) { now(mixed)(i, row) = silu(convolved(i, row)); });
    for (int head = 0; head < heads; ++head)
      for (int row = 0; row < rows; row += LANES) {
        const Lanes step_size = now(dt)(head, row) = softplus(raw_dt(head, row) + dt_bias[head]);
        now(decay)(head, row) = follows(1, row) * exp(-step_size * exp(all(log_decay_rate[head])));  // nothing outlasts its sequence
      }
    for (int row = 0; row < rows; row += BAND) weigh_lags(row), sum_window(row);
    gate_and_norm();
    output.apply(normed, features, rows, true);
  }

  // These two take a band, as a low and a high vector, so that two sums are under way at once.
  void weigh_lags(int row) const {
    const Tile b = mixed + width, c = now(b + state);
    for (int lag = 0; lag < window; ++lag) {
      Lanes low{}, high{};
      for (int i = 0; i < state; ++i) low += c(i, row) * earlier(b, i, row, lag), high += c(i, row + LANES) * earlier(b, i, row + LANES, lag);
      overlap(lag, row) = low, overlap(lag, row + LANES) = high;
    }
    for (int head = 0; head < heads; ++head)
      for (int at = row; at < row + BAND; at += LANES) {
        Lanes reach = all(1);
        for (int lag = 0; lag < window; reach *= earlier(decay, head, at, lag++))
          weight(head * window + lag, at) = reach * earlier(dt, head, at, lag) * overlap(lag, at);
      }
  }

  void sum_window(int row) const {
    for (int head = 0; head < heads; ++head)
      in_fours(head * head_width, head_width, [&](int first, auto count) {
        Lanes low[count], high[count];
        for (int j = 0; j < count; ++j) low[j] = skip[head] * now(mixed)(first + j, row), high[j] = skip[head] * now(mixed)(first + j, row + LANES);
        for (int lag = 0; lag < window; ++lag)
          for (int j = 0; j < count; ++j) {
            low[j] += weight(head * window + lag, row) * earlier(mixed, first + j, row, lag);
            high[j] += weight(head * window + lag, row + LANES) * earlier(mixed, first + j, row + LANES, lag);
          }
        for (int j = 0; j < count; ++j) y(first + j, row) = low[j], y(first + j, row + LANES) = high[j];
      });
  }

  void gate_and_norm() const {
    clear(norm, 1, rows);
    each_cell(width, rows, [&](int i, int row) {
      const Lanes value = gated(i, row) = y(i, row) * silu(z(i, row));
      norm(0, row) += value * value;
    });
    each_cell(1, rows, [&](int, int row) { norm(0, row) = 1 / sqrt(norm(0, row) / float(width) + NORM_EPSILON); });
    each_cell(width, rows, [&](int i, int row) { normed(i, row) = gated(i, row) * norm(0, row) * norm_weight[i]; });
  }

  // `visit(first, count)` takes four channels at once while there are so many. The count is a constant.
  template <int N>
  struct Count { constexpr operator int() const { return N; } };

  template <class Visit>
  static INLINE void in_fours(int first, int count, Visit visit) {
    for (; count >= 4; first += 4, count -= 4) visit(first, Count<4>{});
    for (; count; ++first, --count) visit(first, Count<1>{});
  }

  void back_through_gate(Gradient gradient) const;
  void back_through_weights(Gradient gradient) const;
  void back_through_sums() const;
  void back_through_convolution(Gradient gradient) const;
};
