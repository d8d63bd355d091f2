// Reference: Mamba2.step in plugins/encoder/mamba2.py.
// The window is a ring in which a step writes one slot. Decay is kept for each slot and head, not applied to x.
#pragma once
#include "dense.cuh"

template <int IN, int D, int HEADS, int STATE, int WINDOW>
struct Mamba2 {
  static constexpr int MIXED = D + 2 * STATE, TAPS = 4;
  using Embed = Dense<IN, D>;
  using Project = Dense<D, D + MIXED + HEADS>;
  using Output = Dense<D, D>;

  // Offsets into the weights.
  static constexpr int PROJECT = Embed::WEIGHTS, OUTPUT = PROJECT + Project::WEIGHTS;
  static constexpr int CONV = OUTPUT + Output::WEIGHTS, CONV_BIAS = CONV + MIXED * TAPS;
  static constexpr int DT_BIAS = CONV_BIAS + PADDED<MIXED>, DECAY_RATE = DT_BIAS + PADDED<HEADS>;
  static constexpr int SKIP = DECAY_RATE + PADDED<HEADS>, NORM = SKIP + PADDED<HEADS>;

  static constexpr int WIDTH = D;
  static constexpr int WEIGHTS = NORM + PADDED<D>;
  static constexpr int SCRATCH = D + MIXED + HEADS + WINDOW * HEADS;
  static constexpr int MEMORY = (TAPS - 1) * MIXED + WINDOW * (D + STATE + HEADS);

  static DEVICE float silu(float x) { return fast_divide(x, 1 + fast_exp(-x)); }
  static DEVICE float softplus(float x) { return x > 20 ? x : log1pf(expf(x)); }

  static DEVICE void step(const float* weights, Column observation, Column features, Column scratch, Column memory,
                          int step) {
    const Column z = scratch, x = z + D, c = x + D + STATE, dt = x + MIXED, slot_weight = dt + HEADS;
    const Column history = memory, past_x = history + (TAPS - 1) * MIXED, past_b = past_x + WINDOW * D;
    const Column past_dt = past_b + WINDOW * STATE;  // each slot's dt, as decayed so far
    const int newest = step % WINDOW;

    Embed::apply(weights, observation, [&](int i, float value) { features[i] = value; });
    sync_workers();
    Project::apply(weights + PROJECT, features, [&](int i, float value) { scratch[i] = value; });
    sync_workers();

    convolve(weights, x, history, past_x + newest * D, past_b + newest * STATE, step);
    for (int head = worker(); head < HEADS; head += WORKERS) dt[head] = softplus(dt[head] + weights[DT_BIAS + head]);
    sync_workers();

    for (int slot = worker(); slot < WINDOW; slot += WORKERS) {
      float overlap = 0, decayed[HEADS];
#pragma unroll 16
      for (int i = 0; i < STATE; ++i) overlap += c[i] * past_b[slot * STATE + i];
#pragma unroll
      for (int head = 0; head < HEADS; ++head)
        decayed[head] = past_dt[slot * HEADS + head] * fast_exp(-dt[head] * weights[DECAY_RATE + head]);
#pragma unroll
      for (int head = 0; head < HEADS; ++head) {
        if (slot == newest) decayed[head] = dt[head];
        past_dt[slot * HEADS + head] = decayed[head];
        slot_weight[slot * HEADS + head] = decayed[head] * overlap;
      }
    }
    sync_workers();

    for (int i = worker(); i < D; i += WORKERS) {
      const int head = i / (D / HEADS);
      float y = weights[SKIP + head] * x[i];
#pragma unroll 16
      for (int slot = 0; slot < WINDOW; ++slot) y += slot_weight[slot * HEADS + head] * past_x[slot * D + i];
      y *= silu(z[i]);
      x[i] = y * y;
      z[i] = y * weights[NORM + i];
    }
    sync_workers();

    // The norm is one number for the whole vector, so it can come after the output layer.
    float squares = 0;
#pragma unroll 32
    for (int i = 0; i < D; ++i) squares += x[i];
    const float norm = 1 / sqrtf(squares / D + 1e-5f);
    Output::apply(weights + OUTPUT, z, [&](int i, float value) { features[i] += norm * value; });
  }

  // x, b and c pass the causal convolution in place, and x and b go into their slot.
  static DEVICE void convolve(const float* weights, Column mixed, Column history, Column new_x, Column new_b, int step) {
    const Column oldest = history + step % 3 * MIXED, older = history + (step + 1) % 3 * MIXED;
    const Column old = history + (step + 2) % 3 * MIXED;
    constexpr int AT_ONCE = 8;  // channels whose loads are in flight together
    for (int from = worker(); from < MIXED; from += AT_ONCE * WORKERS) {
      float sums[AT_ONCE];
#pragma unroll
      for (int k = 0; k < AT_ONCE; ++k) {
        const int i = from + k * WORKERS < MIXED ? from + k * WORKERS : from;  // a branch would serialise them
        const float4 taps = reinterpret_cast<const float4*>(weights + CONV)[i];
        sums[k] = weights[CONV_BIAS + i] + taps.x * oldest[i] + taps.y * older[i] + taps.z * old[i] + taps.w * mixed[i];
      }
#pragma unroll
      for (int k = 0; k < AT_ONCE; ++k) {
        const int i = from + k * WORKERS;
        if (i >= MIXED) continue;
        oldest[i] = mixed[i];
        const float value = mixed[i] = silu(sums[k]);
        if (i < D) new_x[i] = value;
        else if (i < D + STATE) new_b[i - D] = value;
      }
    }
  }
};
