// The softmax of one row that a single thread reads.
#pragma once
#include "tile.cuh"

// Of values / temperature.
template <class Values>
struct Softmax {
  Values values;
  int count;
  float temperature, top, log_total;

  DEVICE Softmax(Values row, int count, float temperature = 1) : values(row), count(count), temperature(temperature) {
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
