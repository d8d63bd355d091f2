// Reference: Mamba2.forward in plugins/encoder/mamba2.py, and its gradient by autograd.
// Rows are consecutive steps, and `d_` marks a gradient.
#pragma once
#include "dense_learning.cuh"
#include "encoder/mamba2.cuh"
#include "window.cuh"

template <int IN, int D, int HEADS, int STATE, int WINDOW>
struct Learning<Mamba2<IN, D, HEADS, STATE, WINDOW>> {
  using Net = Mamba2<IN, D, HEADS, STATE, WINDOW>;
  using Back = Window<WINDOW, true>;
  using Ahead = Window<WINDOW, false>;
  using Terms = typename Back::Terms;
  static constexpr int MIXED = Net::MIXED, TAPS = Net::TAPS, HEAD_WIDTH = Net::HEAD_WIDTH, RUN = ROWS / TEAM;
  static constexpr int KEPT = 3 * D + Net::PROJECTED + MIXED + 3 * HEADS, SCRATCH = D + MIXED + 2 * HEADS + 2;
  static_assert(ROWS == 2 * LANES && WORKERS > 2 * BANDS);

  struct Kept {
    Tile embedded, z = embedded + D, mixed = z + D, raw_dt = mixed + MIXED;  // the last three are the projection
    Tile x = raw_dt + HEADS, b = x + D, c = b + STATE;
    // In base 2: the decay since the first row, and dt less that. The weight of a row at a later one is their sum.
    Tile log_decay = c + STATE, log_drive = log_decay + HEADS;
    Tile y = log_drive + HEADS, scaled = y + D, squares = scaled + D;  // `scaled` lacks only the norm

    template <class Band>
    DEVICE void weigh(const Band& band, int head, Terms& terms) const { band.weigh(&log_decay(head, 0), &log_drive(head, 0), terms); }

    DEVICE float norm(int row) const {
      float total = 0;
#pragma unroll 4
      for (int head = 0; head < HEADS; ++head) total += squares(head, row);
      return rsqrtf(total / D + Net::NORM_EPSILON);
    }
  };

  struct Scratch {
    Tile d_y, d_mixed = d_y + D;
    Tile d_log_decay = d_mixed + MIXED, d_log_drive = d_log_decay + HEADS;  // in base e, and each with the other held
    Tile norm = d_log_drive + HEADS, along = norm + 1;
  };

  // A team takes a channel, and each of its lanes a run of rows.
  struct Convolution {
    int channel, place = lane() / 4;
    bool exists;
    float bias;
    alignas(16) float taps[TAPS], inputs[TAPS + RUN];  // which begin four rows early

    DEVICE Convolution(const float* weights, Tile mixed, int first) : channel(min(first + lane() % 4, MIXED - 1)), exists(first + lane() % 4 < MIXED) {
      copy_fours<TAPS>(weights + Net::CONV + TAPS * channel, taps);
      bias = weights[Net::CONV_BIAS + channel];
      for (int j = 0; j < TAPS; ++j) inputs[j] = 0;
      if (place) copy_fours<TAPS>(run_in(mixed) - TAPS, inputs);
      copy_fours<RUN>(run_in(mixed), inputs + TAPS);
    }

    DEVICE float* run_in(Tile tile) const { return &tile(channel, RUN * place); }
    DEVICE float at(int j) const { return bias + taps[0] * inputs[j + 1] + taps[1] * inputs[j + 2] + taps[2] * inputs[j + 3] + taps[3] * inputs[j + 4]; }
  };

  static DEVICE float silu_slope(float x) {
    const float open = sigmoid(x);
    return open * (1 + x * (1 - open));
  }

  static DEVICE void forward(const float* weights, Tile observations, Tile features, Tile memory) {
    const Kept kept{memory};
    Net::Embed::apply(weights, observations, kept.embedded);
    sync_workers();
    Net::Project::apply(weights + Net::PROJECT, kept.embedded, kept.z);
    sync_workers();
    for (int head = worker(); head < HEADS; head += WORKERS) decay(weights, kept, head);
    for (int first = 4 * worker(); first < MIXED; first += 4 * WORKERS) {
      const Convolution convolution(weights, kept.mixed, first);
      alignas(16) float outputs[RUN];
#pragma unroll
      for (int j = 0; j < RUN; ++j) outputs[j] = Net::silu(convolution.at(j));
      if (convolution.exists) copy_fours<RUN>(outputs, convolution.run_in(kept.x));
    }
    sync_workers();
#pragma unroll 1
    for (int task = worker(); task < BANDS * HEADS; task += WORKERS) gate(weights, kept, Back(task % BANDS), task / BANDS);
    sync_workers();
    Net::Output::apply(weights + Net::OUTPUT, kept.scaled,
                       [&](int i, int row, float value) { features(i, row) = kept.embedded(i, row) + kept.norm(row) * value; });
  }

  // A lane takes two neighbouring rows.
  static DEVICE void decay(const float* weights, const Kept& kept, int head) {
    const int row = 2 * lane();
    const float rate = fast_exp(weights[Net::LOG_RATE + head]) * LOG2_E, bias = weights[Net::DT_BIAS + head];
    const float dt[2] = {Net::softplus(kept.raw_dt(head, row) + bias), Net::softplus(kept.raw_dt(head, row + 1) + bias)};
    const float through = running_sum(dt[0] + dt[1]), so_far[2] = {through - dt[1], through};
#pragma unroll
    for (int j = 0; j < 2; ++j) kept.log_drive(head, row + j) = __log2f(dt[j]) - (kept.log_decay(head, row + j) = -rate * so_far[j]);
  }

  static DEVICE void gate(const float* weights, const Kept& kept, const Back& band, int head) {
    const float skip = weights[Net::SKIP + head];
    Terms terms;
    band.template dot<STATE>(kept.c, kept.b, terms);
    kept.weigh(band, head, terms);
    float squares[2] = {};
    band.template sum<HEAD_WIDTH>(terms, kept.x + head * HEAD_WIDTH, [&](int j, int row, float sum) {
      const int i = head * HEAD_WIDTH + j;
      const float y = sum + skip * kept.x(i, row), gated = y * Net::silu(kept.z(i, row)), scaled = gated * weights[Net::NORM + i];
      kept.y(i, row) = y, kept.scaled(i, row) = scaled;
      squares[row - band.row] += gated * gated;
    });
    band.store_totals(squares, &kept.squares(head, 0));
  }

  // The projection's gradient takes the place of the projection, part by part.
  static DEVICE void backward(const float* weights, Sums gradient, Tile observations, Tile features, Tile d_features, Tile memory, Tile spare) {
    const Kept kept{memory};
    const Scratch scratch{spare};
    input_gradient<typename Net::Output>(weights + Net::OUTPUT, d_features, [&](int i, int row, float d) { scratch.d_y(i, row) = d; });
    // The norm's gradient needs that of its output along the output. It is the same after the output layer.
    each_row([&](int row, int place) {
      float sum = 0;
#pragma unroll 4
      for (int i = place; i < D; i += TEAM) sum += d_features(i, row) * (features(i, row) - kept.embedded(i, row));
      sum = sum_of_team(sum);
      if (place == 0) scratch.along(0, row) = sum / D, scratch.norm(0, row) = kept.norm(row);
    });
    sync_workers();
#pragma unroll 2
    for (int first = 0; first < D; first += WORKERS)
      if (D % WORKERS == 0 || first + worker() < D) through_gate(weights, gradient, kept, scratch, first + worker());
    sync_workers();
    if (worker() < BANDS) {
      through_overlap(kept, scratch, Back(worker()));
    } else if (worker() < 2 * BANDS) {
      through_overlap(kept, scratch, Ahead(worker() - BANDS));
    } else {
#pragma unroll 1
      for (int task = worker() - 2 * BANDS; task < BANDS * HEADS; task += WORKERS - 2 * BANDS)
        through_window(weights, kept, scratch, Ahead(task % BANDS), task / BANDS);
    }
    sync_workers();
    for (int head = worker(); head < HEADS; head += WORKERS) through_decay(weights, gradient, kept, scratch, head);
    for (int first = 4 * worker(); first < MIXED; first += 4 * WORKERS) through_convolution(gradient, kept, scratch, {weights, kept.mixed, first});
    weight_gradient<typename Net::Output>(gradient + Net::OUTPUT, d_features, kept.scaled);
    sync_workers();
    input_gradient<typename Net::Project>(weights + Net::PROJECT, kept.z, [&](int i, int row, float d) { d_features(i, row) += d; });
    weight_gradient<typename Net::Project>(gradient + Net::PROJECT, kept.z, kept.embedded);
    sync_workers();
    weight_gradient<typename Net::Embed>(gradient, d_features, observations);
  }

  // `d_y` comes in as the gradient of the norm's output, and `scaled` becomes that output. A lane takes two rows.
  static DEVICE void through_gate(const float* weights, Sums gradient, const Kept& kept, const Scratch& scratch, int i) {
    const float scale = weights[Net::NORM + i];
    float d_z[2], d_y[2], normed[2], d_scale = 0, d_skip = 0;
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const int row = 2 * lane() + j;
      const float norm = scratch.norm(0, row), z = kept.z(i, row), y = kept.y(i, row), unit = y * Net::silu(z) * norm;
      const float d_normed = scratch.d_y(i, row), d_gated = norm * (d_normed * scale - unit * scratch.along(0, row));
      d_z[j] = d_gated * y * silu_slope(z), d_y[j] = d_gated * Net::silu(z), normed[j] = unit * scale;
      d_scale += d_normed * unit, d_skip += d_y[j] * kept.x(i, row);
    }
#pragma unroll
    for (int j = 0; j < 2; ++j) kept.z(i, 2 * lane() + j) = d_z[j], scratch.d_y(i, 2 * lane() + j) = d_y[j], kept.scaled(i, 2 * lane() + j) = normed[j];
    gradient.add_lanes(Net::NORM + i, d_scale, Net::SKIP + i / HEAD_WIDTH, d_skip);
  }

  static DEVICE void through_window(const float* weights, const Kept& kept, const Scratch& scratch, const Ahead& band, int head) {
    const float skip = weights[Net::SKIP + head];
    const Tile d_y = scratch.d_y + head * HEAD_WIDTH, d_x = scratch.d_mixed + head * HEAD_WIDTH;
    Terms terms;
    band.template dot<STATE>(kept.b, kept.c, terms);
    kept.weigh(band, head, terms);
    band.template sum<HEAD_WIDTH>(terms, d_y, [&](int j, int row, float sum) { d_x(j, row) = sum + skip * d_y(j, row); });
  }

  // Looking back, it gives the gradients of c and log_decay. Looking ahead, it gives those of b and log_drive.
  template <bool LOOKS_BACK>
  static DEVICE void through_overlap(const Kept& kept, const Scratch& scratch, const Window<WINDOW, LOOKS_BACK>& band) {
    const auto own = [&](Tile later, Tile earlier) { return LOOKS_BACK ? later : earlier; };
    const auto other = [&](Tile later, Tile earlier) { return own(earlier, later); };
    Terms overlaps, d_overlaps = {}, terms;
    band.template dot<STATE>(own(kept.c, kept.b), other(kept.c, kept.b), overlaps);
#pragma unroll 2
    for (int head = 0; head < HEADS; ++head) {
      const Tile d_y = scratch.d_y + head * HEAD_WIDTH, x = kept.x + head * HEAD_WIDTH;
      band.template dot<HEAD_WIDTH>(own(d_y, x), other(d_y, x), terms);
      kept.weigh(band, head, terms);
      float d_exponents[2] = {};
#pragma unroll
      for (int n = 0; n < Back::BLOCKS; ++n)
#pragma unroll
        for (int i = 0; i < 4; ++i) d_overlaps[n][i] += terms[n][i], d_exponents[i / 2] += terms[n][i] * overlaps[n][i];
      band.store_totals(d_exponents, &own(scratch.d_log_decay, scratch.d_log_drive)(head, 0));
    }
    const Tile d_b = scratch.d_mixed + D, d_own = own(d_b + STATE, d_b);
    band.template sum<STATE>(d_overlaps, other(kept.c, kept.b), [&](int i, int row, float d) { d_own(i, row) = d; });
  }

  // A row's dt is in the log decay of all later rows, so the lanes go through the pairs of rows backwards.
  static DEVICE void through_decay(const float* weights, Sums gradient, const Kept& kept, const Scratch& scratch, int head) {
    constexpr float LEAST_DT = 1e-30f;
    const int row = ROWS - 2 - 2 * lane();
    const float rate = fast_exp(weights[Net::LOG_RATE + head]), bias = weights[Net::DT_BIAS + head];
    const auto d_whole = [&](int at) { return scratch.d_log_decay(head, at) - scratch.d_log_drive(head, at); };
    const float through = running_sum(d_whole(row) + d_whole(row + 1)), from_here[2] = {through, through - d_whole(row)};
    float d_log_rate = 0, d_bias = 0;
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const float raw = kept.raw_dt(head, row + j) + bias, dt = Net::softplus(raw), by_decay = -rate * from_here[j];
      const float d_dt = by_decay + scratch.d_log_drive(head, row + j) * fast_reciprocal(fmaxf(dt, LEAST_DT));
      d_log_rate += dt * by_decay;
      d_bias += kept.raw_dt(head, row + j) = d_dt * sigmoid(raw);
    }
    gradient.add_lanes(Net::LOG_RATE + head, d_log_rate, Net::DT_BIAS + head, d_bias);
  }

  static DEVICE void through_convolution(Sums gradient, const Kept& kept, const Scratch& scratch, const Convolution& convolution) {
    const int place = convolution.place;
    alignas(16) float d[RUN + TAPS - 1], d_inputs[RUN] = {};
    float d_taps[TAPS] = {}, d_bias = 0;
    copy_fours<RUN>(convolution.run_in(scratch.d_mixed), d);
#pragma unroll
    for (int j = 0; j < RUN; ++j) {
      d_bias += d[j] *= silu_slope(convolution.at(j));
#pragma unroll
      for (int t = 0; t < TAPS; ++t) d_taps[t] += d[j] * convolution.inputs[j + 1 + t];
    }
#pragma unroll
    for (int j = 0; j < TAPS - 1; ++j) {
      const float of_next_run = __shfl_sync(ALL_LANES, d[j], (lane() + 4) % LANES);
      d[RUN + j] = place + 1 < TEAM ? of_next_run : 0;
    }
#pragma unroll
    for (int j = 0; j < RUN; ++j)
#pragma unroll
      for (int t = 0; t < TAPS; ++t) d_inputs[j] += convolution.taps[t] * d[j + TAPS - 1 - t];
    __syncwarp();  // others have read these rows
    if (convolution.exists) copy_fours<RUN>(d_inputs, convolution.run_in(kept.mixed));
    float d_parameter = sum_of_team(d_bias);
#pragma unroll
    for (int t = 0; t < TAPS; ++t) {
      const float total = sum_of_team(d_taps[t]);
      if (place == t) d_parameter = total;
    }
    if (convolution.exists && place <= TAPS) gradient.add(place < TAPS ? Net::CONV + TAPS * convolution.channel + place : Net::CONV_BIAS + convolution.channel, d_parameter);
  }
};
