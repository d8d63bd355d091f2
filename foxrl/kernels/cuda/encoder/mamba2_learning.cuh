// Reference: Mamba2.forward in plugins/encoder/mamba2.py, and its gradient by autograd.
// Rows are consecutive steps. A lag is how many rows a term of the window lies back, and `d_` marks a gradient.
#pragma once
#include "dense_learning.cuh"
#include "encoder/mamba2.cuh"

template <int IN, int D, int HEADS, int STATE, int WINDOW>
struct Learning<Mamba2<IN, D, HEADS, STATE, WINDOW>> {
  using Net = Mamba2<IN, D, HEADS, STATE, WINDOW>;
  static constexpr int MIXED = Net::MIXED, TAPS = Net::TAPS, TOGETHER = Net::TOGETHER, HALVES = ROWS / LANES;
  static constexpr int KEPT = 4 * D + Net::PROJECTED + MIXED + 2 * HEADS + WINDOW + HEADS * WINDOW + 1;
  static constexpr int SCRATCH = D + MIXED + HEADS * WINDOW + 1;

  struct Kept {
    Tile embedded, z = embedded + D, mixed = z + D, raw_dt = mixed + MIXED;  // the last three are the projection
    Tile x = raw_dt + HEADS, b = x + D, c = b + STATE, dt = c + STATE, log_decay = dt + HEADS;
    Tile overlap = log_decay + HEADS, weight = overlap + WINDOW, y = weight + HEADS * WINDOW;
    Tile gated = y + D, normed = gated + D, norm = normed + D;
  };

  static DEVICE float earlier(Tile tile, int i, int row, int lag) { return row >= lag ? tile(i, row - lag) : 0; }
  static DEVICE float later(Tile tile, int i, int row, int lag) { return row + lag < ROWS ? tile(i, row + lag) : 0; }

  static DEVICE float silu_slope(float x) {
    const float open = sigmoid(x);
    return open * (1 + x * (1 - open));
  }

  static DEVICE float convolved(const float* weights, Tile mixed, int i, int row) {
    const float4 taps = Net::taps_of(weights, i);
    return weights[Net::CONV_BIAS + i] + taps.x * earlier(mixed, i, row, 3) + taps.y * earlier(mixed, i, row, 2) +
           taps.z * earlier(mixed, i, row, 1) + taps.w * mixed(i, row);
  }

  // The share of a row's term that is left `lag` rows on. `log_decay` is summed from the first row, in base 2.
  static DEVICE float reach(const Kept& kept, int head, int row, int lag) {
    return row >= lag ? fast_exp2(kept.log_decay(head, row) - kept.log_decay(head, row - lag)) : 0;
  }

  // The sum of this row's value and those before it. A warp calls it for its halves in turn.
  static DEVICE float carried_sum(float value, float& carry) {
    value = carry + running_sum(value);
    carry = __shfl_sync(ALL_LANES, value, LANES - 1);
    return value;
  }

  static DEVICE void forward(const float* weights, Tile observations, Tile features, Tile memory) {
    const Kept kept{memory};
    Net::Embed::apply(weights, observations, kept.embedded);
    sync_workers();
    Net::Project::apply(weights + Net::PROJECT, kept.embedded, kept.z);
    sync_workers();

    each_cell<MIXED>([&](int i, int row) { kept.x(i, row) = Net::silu(convolved(weights, kept.mixed, i, row)); });
    for (int head = worker(); head < HEADS; head += WORKERS) {
      const float rate = fast_exp(weights[Net::LOG_RATE + head]) * LOG2_E;
      float carry = 0;
      for (int row = lane(); row < ROWS; row += LANES) {
        const float dt = kept.dt(head, row) = Net::softplus(kept.raw_dt(head, row) + weights[Net::DT_BIAS + head]);
        kept.log_decay(head, row) = -rate * carried_sum(dt, carry);
      }
    }
    sync_workers();

    each_cell<WINDOW>([&](int lag, int row) {
      const int from = max(row - lag, 0);
      float overlap = 0;
#pragma unroll 16
      for (int i = 0; i < STATE; ++i) overlap += kept.c(i, row) * kept.b(i, from);
      kept.overlap(lag, row) = overlap;
#pragma unroll 4
      for (int head = 0; head < HEADS; ++head)
        kept.weight(head * WINDOW + lag, row) = overlap * reach(kept, head, row, lag) * kept.dt(head, from);
    });
    sync_workers();

    each_cell<D / TOGETHER>([&](int group, int row) {
      const int first = group * TOGETHER, head = first / Net::HEAD_WIDTH;
      float y[TOGETHER] = {};
#pragma unroll 16
      for (int lag = 0; lag < WINDOW; ++lag)
#pragma unroll
        for (int j = 0; j < TOGETHER; ++j) y[j] += kept.weight(head * WINDOW + lag, row) * earlier(kept.x, first + j, row, lag);
#pragma unroll
      for (int j = 0; j < TOGETHER; ++j) {
        const int i = first + j;
        const float whole = kept.y(i, row) = y[j] + weights[Net::SKIP + head] * kept.x(i, row);
        kept.gated(i, row) = whole * Net::silu(kept.z(i, row));
      }
    });
    sync_workers();

    each_row([&](int row, int place) {
      float squares = 0;
      for (int i = place; i < D; i += TEAM) squares += kept.gated(i, row) * kept.gated(i, row);
      const float norm = rsqrtf(sum_of_team(squares) / D + Net::NORM_EPSILON);
      if (place == 0) kept.norm(0, row) = norm;
      for (int i = place; i < D; i += TEAM) kept.normed(i, row) = kept.gated(i, row) * norm * weights[Net::NORM + i];
    });
    sync_workers();
    Net::Output::apply(weights + Net::OUTPUT, kept.normed,
                       [&](int i, int row, float value) { features(i, row) = kept.embedded(i, row) + value; });
  }

  // The projection's gradient takes the place of the projection, part by part.
  static DEVICE void backward(const float* weights, Sums gradient, Tile observations, Tile, Tile d_features, Tile memory,
                              Tile scratch) {
    const Kept kept{memory};
    const Tile d_y = scratch, d_mixed = d_y + D, d_driven = d_mixed + MIXED, along = d_driven + HEADS * WINDOW;
    input_gradient<typename Net::Output>(weights + Net::OUTPUT, d_features, [&](int i, int row, float d) { d_y(i, row) = d; });
    weight_gradient<typename Net::Output>(gradient + Net::OUTPUT, d_features, kept.normed);
    sync_workers();
    through_gate(weights, gradient, kept, d_y, along);
    sync_workers();
    through_window(weights, kept, d_y, d_mixed, d_driven);
    sync_workers();
    through_overlap(kept, d_mixed + D);
    through_decay(weights, gradient, kept, d_driven);
    sync_workers();
    through_convolution(weights, gradient, kept, d_mixed);
    sync_workers();
    input_gradient<typename Net::Project>(weights + Net::PROJECT, kept.z, [&](int i, int row, float d) { d_features(i, row) += d; });
    weight_gradient<typename Net::Project>(gradient + Net::PROJECT, kept.z, kept.embedded);
    sync_workers();
    weight_gradient<typename Net::Embed>(gradient, d_features, observations);
  }

  // `d_y` comes in as the gradient of `normed`.
  static DEVICE void through_gate(const float* weights, Sums gradient, const Kept& kept, Tile d_y, Tile along) {
    each_row([&](int row, int place) {
      float sum = 0;
      for (int i = place; i < D; i += TEAM) sum += d_y(i, row) * kept.normed(i, row);
      sum = sum_of_team(sum);
      if (place == 0) along(0, row) = sum / D;
    });
    sync_workers();
    for (int i = worker(); i < D; i += WORKERS) {
      float d_norm_weight = 0, d_skip = 0;
#pragma unroll
      for (int half = 0; half < HALVES; ++half) {
        const int row = half * LANES + lane();
        const float norm = kept.norm(0, row), unit = kept.gated(i, row) * norm, z = kept.z(i, row);
        const float d_gated = norm * (d_y(i, row) * weights[Net::NORM + i] - unit * along(0, row));
        d_norm_weight += d_y(i, row) * unit;
        kept.z(i, row) = d_gated * kept.y(i, row) * silu_slope(z);
        d_skip += (d_y(i, row) = d_gated * Net::silu(z)) * kept.x(i, row);
      }
      gradient.add_lanes(Net::NORM + i, d_norm_weight);
      gradient.add_lanes(Net::SKIP + i / Net::HEAD_WIDTH, d_skip);
    }
  }

  // `overlap` becomes its gradient. `d_driven` is that of each term's own factor dt.
  static DEVICE void through_window(const float* weights, const Kept& kept, Tile d_y, Tile d_x, Tile d_driven) {
    each_cell<WINDOW>([&](int lag, int row) {
      const int from = max(row - lag, 0);
      const float overlap = kept.overlap(lag, row);
      float d_overlap = 0;
#pragma unroll 4
      for (int head = 0; head < HEADS; ++head) {
        float d_weight = 0;
#pragma unroll 8
        for (int j = 0; j < Net::HEAD_WIDTH; ++j) d_weight += d_y(head * Net::HEAD_WIDTH + j, row) * kept.x(head * Net::HEAD_WIDTH + j, from);
        d_weight *= reach(kept, head, row, lag);
        d_overlap += d_weight * kept.dt(head, from);
        d_driven(head * WINDOW + lag, row) = d_weight * overlap;
      }
      kept.overlap(lag, row) = d_overlap;
    });
    each_cell<D / TOGETHER>([&](int group, int row) {
      const int first = group * TOGETHER, head = first / Net::HEAD_WIDTH;
      float sums[TOGETHER] = {};
#pragma unroll 16
      for (int lag = 0; lag < WINDOW; ++lag)
#pragma unroll
        for (int j = 0; j < TOGETHER; ++j) sums[j] += later(kept.weight, head * WINDOW + lag, row, lag) * later(d_y, first + j, row, lag);
#pragma unroll
      for (int j = 0; j < TOGETHER; ++j) d_x(first + j, row) = sums[j] + weights[Net::SKIP + head] * d_y(first + j, row);
    });
  }

  static DEVICE void through_overlap(const Kept& kept, Tile d_b_and_c) {
    each_cell<STATE>([&](int i, int row) {
      float d_b = 0, d_c = 0;
#pragma unroll 16
      for (int lag = 0; lag < WINDOW; ++lag) {
        d_b += later(kept.overlap, lag, row, lag) * later(kept.c, i, row, lag);
        d_c += kept.overlap(lag, row) * earlier(kept.b, i, row, lag);
      }
      d_b_and_c(i, row) = d_b, d_b_and_c(STATE + i, row) = d_c;
    });
  }

  // A row's dt is in the log decay of all later rows, so the lanes go through the rows backwards.
  static DEVICE void through_decay(const float* weights, Sums gradient, const Kept& kept, Tile d_driven) {
    for (int head = worker(); head < HEADS; head += WORKERS) {
      const float rate = fast_exp(weights[Net::LOG_RATE + head]);
      float carry = 0, d_log_rate = 0, d_bias = 0;
      for (int row = ROWS - 1 - lane(); row >= 0; row -= LANES) {
        float as_source = 0, as_reader = 0;
#pragma unroll 16
        for (int lag = 1; lag < WINDOW; ++lag) {
          as_source += later(d_driven, head * WINDOW + lag, row, lag);
          as_reader += d_driven(head * WINDOW + lag, row) * earlier(kept.dt, head, row, lag);
        }
        const float dt = kept.dt(head, row), through_decay = -rate * carried_sum(as_reader - dt * as_source, carry);
        const float d_dt = d_driven(head * WINDOW, row) + as_source + through_decay;
        d_log_rate += dt * through_decay;
        d_bias += kept.raw_dt(head, row) = d_dt * sigmoid(kept.raw_dt(head, row) + weights[Net::DT_BIAS + head]);
      }
      gradient.add_lanes(Net::LOG_RATE + head, d_log_rate);
      gradient.add_lanes(Net::DT_BIAS + head, d_bias);
    }
  }

  static DEVICE void through_convolution(const float* weights, Sums gradient, const Kept& kept, Tile d_mixed) {
    // A team takes a channel here, which makes the sums over its rows short.
    for (int first = 4 * worker(); first < MIXED; first += 4 * WORKERS) {
      const int i = min(first + lane() % 4, MIXED - 1), place = lane() / 4;
      const bool owns = first + lane() % 4 < MIXED;
      constexpr int RUN = ROWS / TEAM;
      const float4 taps = Net::taps_of(weights, i);
      const float tap[TAPS] = {taps.x, taps.y, taps.z, taps.w}, bias = weights[Net::CONV_BIAS + i];
      float inputs[RUN + TAPS - 1], d[RUN + TAPS - 1], d_tap[TAPS] = {}, d_bias = 0;
#pragma unroll
      for (int j = 0; j < RUN + TAPS - 1; ++j) inputs[j] = owns ? earlier(kept.mixed, i, RUN * place + j, TAPS - 1) : 0;
#pragma unroll
      for (int j = 0; j < RUN; ++j) {
        float sum = bias;
#pragma unroll
        for (int t = 0; t < TAPS; ++t) sum += tap[t] * inputs[j + t];
        d_bias += d[j] = d_mixed(i, RUN * place + j) * silu_slope(sum);
#pragma unroll
        for (int t = 0; t < TAPS; ++t) d_tap[t] += d[j] * inputs[j + t];
      }
#pragma unroll
      for (int j = 0; j < TAPS - 1; ++j) {
        const float of_next_run = __shfl_sync(ALL_LANES, d[j], (lane() + 4) % LANES);
        d[RUN + j] = place + 1 < TEAM ? of_next_run : 0;
      }
      __syncwarp();
#pragma unroll
      for (int j = 0; j < RUN; ++j)
        if (owns) kept.mixed(i, RUN * place + j) = tap[3] * d[j] + tap[2] * d[j + 1] + tap[1] * d[j + 2] + tap[0] * d[j + 3];
      float d_parameter = sum_of_team(d_bias);
#pragma unroll
      for (int t = 0; t < TAPS; ++t) {
        const float total = sum_of_team(d_tap[t]);
        if (place == t) d_parameter = total;
      }
      if (owns && place <= TAPS) gradient.add(place < TAPS ? Net::CONV + TAPS * i + place : Net::CONV_BIAS + i, d_parameter);
    }
  }
};
