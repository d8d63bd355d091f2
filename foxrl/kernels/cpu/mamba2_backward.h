// The gradients of mamba2.h. Reference: autograd of plugins/encoder/mamba2.py.
// The projection's gradient takes the place of the projection: z, raw and raw_dt.
#pragma once
#include "mamba2.h"

inline void Mamba2::backward(Tile d_wanted, const int* places, int count, Gradient gradient) const {
  clear(d_features, width, rows);
  scatter_add(d_wanted, width, places, count, d_features);
  output.weight_gradient(d_features, normed, rows, gradient);
  output.input_gradient(d_features, d_y, rows);
  back_through_gate(gradient);
  back_through_weights(gradient);
  back_through_sums();
  back_through_convolution(gradient);

  const auto back_through = [&](const Dense& part, Tile d_output) {
    part.weight_gradient(d_output, embedded, rows, gradient);
    part.input_gradient(d_output, d_features, rows, true);
  };
  back_through(project.part(0, width), z);
  back_through(project.part(width, channels), raw);
  back_through(project.part(width + channels, heads), raw_dt);
  embed.weight_gradient(d_features, inputs, rows, gradient);
}

// `d_y` comes in as the gradient of `normed`.
inline void Mamba2::back_through_gate(Gradient gradient) const {
  const Tile along = d_mixed;  // which is free until later
  clear(along, 1, rows);
  each_cell(width, rows, [&](int i, int row) { along(0, row) += d_y(i, row) * normed(i, row); });
  for (int i = 0; i < width; ++i) {
    Lanes d_norm_weight{}, d_skip{};
    for (int row = 0; row < rows; row += LANES) {
      const Lanes unit = gated(i, row) * norm(0, row), gate = z(i, row), open = sigmoid(gate);
      const Lanes d_gated = norm(0, row) * (d_y(i, row) * norm_weight[i] - unit * along(0, row) * (1.f / width));
      d_norm_weight += d_y(i, row) * unit;
      z(i, row) = d_gated * y(i, row) * silu_slope(gate, open);
      d_skip += (d_y(i, row) = d_gated * gate * open) * mixed(i, row);
    }
    gradient.of(norm_weight)[i] += sum(d_norm_weight);
    gradient.of(skip)[i / head_width] += sum(d_skip);
  }
}

// A row's dt is a factor of one term, and decays all the terms that reach over it.
inline void Mamba2::back_through_weights(Gradient gradient) const {
  clear(d_overlap, window, rows);
  for (int head = 0; head < heads; ++head) {
    const float rate = exp(all(log_decay_rate[head]))[0];
    const Tile x = mixed + head * head_width, d_sum = d_y + head * head_width, d_dt = d_dt_by_lag + head * window;
    Lanes d_log_rate{}, d_bias{}, reach[MOST_WINDOW];
    for (int row = 0; row < rows; row += LANES) {
      reach[0] = all(1);
      for (int lag = 1; lag < window; ++lag) reach[lag] = reach[lag - 1] * decay.unaligned(head, row - lag + 1);
      in_fours(0, window, [&](int first, auto count) {
        Lanes d_weight[count] = {};
        for (int i = 0; i < head_width; ++i)
          for (int j = 0; j < count; ++j) d_weight[j] += d_sum(i, row) * x.unaligned(i, row - first - j);
        for (int j = 0; j < count; ++j) reach[first + j] *= d_weight[j];
      });
      Lanes d_log_decay{};  // from the terms of longer lags
      for (int lag = window - 1; lag >= 0; --lag) {
        const Lanes step_size = dt.unaligned(head, row - lag), as_factor = reach[lag] * overlap(lag, row);
        d_overlap(lag, row) += reach[lag] * step_size;
        d_dt(lag, row) = as_factor - rate * d_log_decay;
        d_log_rate += step_size * d_log_decay;
        d_log_decay += as_factor * step_size;
      }
    }
    for (int row = 0; row < rows; row += LANES) {
      Lanes total{};
      for (int lag = 0; lag < window; ++lag) total += d_dt.unaligned(lag, row + lag);
      d_bias += raw_dt(head, row) = total * sigmoid(raw_dt(head, row) + dt_bias[head]);
    }
    gradient.of(log_decay_rate)[head] -= rate * sum(d_log_rate);
    gradient.of(dt_bias)[head] += sum(d_bias);
  }
}

// To x, b and c.
inline void Mamba2::back_through_sums() const {
  const Tile b = mixed + width, c = b + state, d_b = d_mixed + width, d_c = d_b + state;
  for (int head = 0; head < heads; ++head)
    in_fours(head * head_width, head_width, [&](int first, auto count) {
      for (int row = 0; row < rows; row += LANES) {
        Lanes d_x[count];
        for (int j = 0; j < count; ++j) d_x[j] = skip[head] * d_y(first + j, row);
        for (int lag = 0; lag < window; ++lag)
          for (int j = 0; j < count; ++j) d_x[j] += weight.unaligned(head * window + lag, row + lag) * d_y.unaligned(first + j, row + lag);
        for (int j = 0; j < count; ++j) d_mixed(first + j, row) = d_x[j];
      }
    });
  for (int row = 0; row < rows; row += LANES)
    in_fours(0, state, [&](int first, auto count) {
      Lanes of_b[count] = {}, of_c[count] = {};
      for (int lag = 0; lag < window; ++lag)
        for (int j = 0; j < count; ++j) {
          of_b[j] += d_overlap.unaligned(lag, row + lag) * c.unaligned(first + j, row + lag);
          of_c[j] += d_overlap(lag, row) * b.unaligned(first + j, row - lag);
        }
      for (int j = 0; j < count; ++j) d_b(first + j, row) = of_b[j], d_c(first + j, row) = of_c[j];
    });
}

inline void Mamba2::back_through_convolution(Gradient gradient) const {
  for (int i = 0; i < channels; ++i) {
    Lanes d_bias{}, d_taps[CONV_WIDTH] = {};
    for (int row = 0; row < rows; row += LANES) {
      const Lanes before_silu = convolved(i, row), d = d_mixed(i, row) *= silu_slope(before_silu, sigmoid(before_silu));
      d_bias += d;
      for (int lag = 0; lag < CONV_WIDTH; ++lag) d_taps[lag] += d * follows(lag, row) * raw.unaligned(i, row - lag);
    }
    for (int row = 0; row < rows; row += LANES) {
      Lanes total{};
      for (int lag = 0; lag < CONV_WIDTH; ++lag) total += tap(lag, i) * follows.unaligned(lag, row + lag) * d_mixed.unaligned(i, row + lag);
      raw(i, row) = total;
    }
    gradient.of(conv_bias)[i] += sum(d_bias);
    for (int lag = 0; lag < CONV_WIDTH; ++lag) gradient.of(conv_weight)[(CONV_WIDTH - 1 - lag) * channels + i] += sum(d_taps[lag]);
  }
}
