// Reference: Mamba2.step in plugins/encoder/mamba2.py.
// The window is a ring in which a step writes one entry. Decay is kept for each entry and head, not applied to x.
// A worker always has the same channels and entries, so most of an episode's past stays in its registers.
#pragma once
#include "dense.cuh"

template <int IN, int D, int HEADS, int STATE, int WINDOW>
struct Mamba2 {
  static constexpr int MIXED = D + 2 * STATE, TAPS = 4, PROJECTED = D + MIXED + HEADS, HEAD_WIDTH = D / HEADS;
  static constexpr int TOGETHER = HEAD_WIDTH % 2 ? 1 : 2;  // channels of a head that share the loads of its weights
  static constexpr int PARTS = 16;  // of the norm's sum, which so rounds alike for any number of workers
  static constexpr float NORM_EPSILON = 1e-5f;
  using Embed = Dense<IN, D>;
  using Project = Dense<D, PROJECTED, false>;
  using Output = Dense<D, D, false>;

  // Offsets into the weights.
  static constexpr int PROJECT = Embed::WEIGHTS, OUTPUT = PROJECT + Project::WEIGHTS;
  static constexpr int CONV = OUTPUT + Output::WEIGHTS, CONV_BIAS = CONV + MIXED * TAPS;
  static constexpr int DT_BIAS = CONV_BIAS + PADDED<MIXED>, LOG_RATE = DT_BIAS + PADDED<HEADS>;
  static constexpr int SKIP = LOG_RATE + PADDED<HEADS>, NORM = SKIP + PADDED<HEADS>;

  static constexpr int WIDTH = D;
  static constexpr int WEIGHTS = NORM + PADDED<D>;
  static constexpr int SCRATCH = PROJECTED + HEADS + WINDOW * HEADS + PARTS + WORKERS;
  static constexpr int MEMORY = WINDOW * D;

  static constexpr int WORKER_CHANNELS = ceil_div(MIXED, WORKERS), WORKER_ENTRIES = ceil_div(WINDOW, WORKERS);
  // Unrolled loops keep the arrays in registers. Large ones cannot stay there, and would only slow nvcc.
  static constexpr int UNROLL = 3 * WORKER_CHANNELS + WORKER_ENTRIES * (STATE + HEADS) <= 128 ? 128 : 1;
  float history[WORKER_CHANNELS][TAPS - 1] = {}, past_b[WORKER_ENTRIES][STATE] = {}, past_dt[WORKER_ENTRIES][HEADS] = {};

  static DEVICE float silu(float x) { return x * sigmoid(x); }
  static DEVICE float softplus(float x) { return x > 20 ? x : log1pf(fast_exp(x)); }
  static DEVICE float4 taps_of(const float* weights, int i) { return reinterpret_cast<const float4*>(weights + CONV)[i]; }

  DEVICE void step(const float* weights, Tile observation, Tile features, Tile scratch, Memory past_x, int step) {
    const Column z = scratch.column(lane()), x = z + D, dt = x + MIXED, decay = dt + HEADS, entry_weight = decay + HEADS;
    const Column squares = entry_weight + WINDOW * HEADS;
    const Tile norms = scratch + (SCRATCH - WORKERS);
    const int newest = step % WINDOW;

    Embed::apply(weights, observation, features);
    sync_workers();
    Project::apply(weights + PROJECT, features, scratch);
    sync_workers();

    convolve(weights, x);
    for (int head = WORKERS - 1 - worker(); head < HEADS; head += WORKERS) {
      const float step_size = dt[head] = softplus(dt[head] + weights[DT_BIAS + head]);
      decay[head] = fast_exp(-step_size * fast_exp(weights[LOG_RATE + head]));
    }
    sync_workers();
    weigh_entries(x + D, x + D + STATE, dt, decay, entry_weight, newest);
    for (int i = worker(); i < D; i += WORKERS) past_x[newest * D + i] = x[i];
    sync_workers();

#pragma unroll 1
    for (int part = worker(); part < PARTS; part += WORKERS) squares[part] = gate(weights, z, x, entry_weight, past_x, part);
    sync_workers();

    // The norm is one number for the whole vector, so it can come after the output layer.
    float total = 0;
#pragma unroll
    for (int part = 0; part < PARTS; ++part) total += squares[part];
    norms(worker(), lane()) = rsqrtf(total / D + NORM_EPSILON);
    __syncwarp();
    Output::apply(weights + OUTPUT, scratch,
                  [&](int i, int row, float value) { features(i, row) += norms(worker(), row) * value; });
  }

  // Puts the gated sums of some channels in place of their z, and returns the sum of their squares.
  static DEVICE float gate(const float* weights, Column z, Column x, Column entry_weight, Memory past_x, int part) {
    float squares = 0;
    for (int first = TOGETHER * part; first < D; first += TOGETHER * PARTS) {
      const int head = first / HEAD_WIDTH;
      float y[TOGETHER] = {};
#pragma unroll 16
      for (int entry = 0; entry < WINDOW; ++entry)
#pragma unroll
        for (int j = 0; j < TOGETHER; ++j) y[j] += entry_weight[entry * HEADS + head] * past_x[entry * D + first + j];
#pragma unroll
      for (int j = 0; j < TOGETHER; ++j) {
        const int i = first + j;
        const float gated = (y[j] + weights[SKIP + head] * x[i]) * silu(z[i]);
        squares += gated * gated;
        z[i] = gated * weights[NORM + i];
      }
    }
    return squares;
  }

  // x, b and c pass the causal convolution in place.
  DEVICE void convolve(const float* weights, Column mixed) {
    float sums[WORKER_CHANNELS];  // all loads before any store, so that they overlap
#pragma unroll UNROLL
    for (int k = 0; k < WORKER_CHANNELS; ++k) {
      const int i = worker() * WORKER_CHANNELS + k;
      if (i >= MIXED) continue;
      const float4 taps = taps_of(weights, i);
      float (&past)[TAPS - 1] = history[k];
      sums[k] = weights[CONV_BIAS + i] + taps.x * past[0] + taps.y * past[1] + taps.z * past[2] + taps.w * mixed[i];
      past[0] = past[1], past[1] = past[2], past[2] = mixed[i];
    }
#pragma unroll UNROLL
    for (int k = 0; k < WORKER_CHANNELS; ++k)
      if (worker() * WORKER_CHANNELS + k < MIXED) mixed[worker() * WORKER_CHANNELS + k] = silu(sums[k]);
  }

  DEVICE void weigh_entries(Column b, Column c, Column dt, Column decay, Column entry_weight, int newest) {
#pragma unroll UNROLL
    for (int k = 0; k < WORKER_ENTRIES; ++k) {
      const int entry = worker() + k * WORKERS;
      if (entry >= WINDOW) continue;
      if (entry == newest) {
#pragma unroll UNROLL
        for (int i = 0; i < STATE; ++i) past_b[k][i] = b[i];
      }
      float overlap = 0;
#pragma unroll UNROLL
      for (int i = 0; i < STATE; ++i) overlap += c[i] * past_b[k][i];
#pragma unroll UNROLL
      for (int head = 0; head < HEADS; ++head) past_dt[k][head] = entry == newest ? dt[head] : past_dt[k][head] * decay[head];
#pragma unroll UNROLL
      for (int head = 0; head < HEADS; ++head) entry_weight[entry * HEADS + head] = past_dt[k][head] * overlap;
    }
  }
};
