// The softmax of one row that a single thread reads.
#pragma once
#include "tile.cuh"

// Of values / temperature.
struct Softmax {
  const float* values;
  int count;
  float temperature, top, log_total;

  DEVICE Softmax(const float* row, int count, float temperature = 1) : values(row), count(count), temperature(temperature) {
    top = row[0];
    for (int i = 1; i < count; ++i) top = fmaxf(top, row[i]);
    float total = 0;
    for (int i = 0; i < count; ++i) total += expf((row[i] - top) / temperature);
    log_total = logf(total);
  }

  DEVICE float log_chance(int i) const { return (values[i] - top) / temperature - log_total; }
  DEVICE float chance(int i) const { return expf(log_chance(i)); }

  DEVICE float mean(const float* outcomes) const {
    float sum = 0;
    for (int i = 0; i < count; ++i) sum += chance(i) * outcomes[i];
    return sum;
  }
};

// Unlike fminf and fmaxf, it keeps NaN, so that divergence shows in the loss.
DEVICE float clamp(float value, float low, float high) { return value < low ? low : value > high ? high : value; }
