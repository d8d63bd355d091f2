// Reference: ThresholdKelly.update in plugins/controller/threshold_kelly.py, whose `state` has this order.
#pragma once
#include "tile.cuh"

// Reference: learn/smoothing.py. The mean is NaN before the first value.
struct WienerEma {
  double rate, floor, mean, last, spread, jitter;

  DEVICE double update(double value) {
    if (mean != mean) {
      mean = value;
    } else {
      spread += rate * ((value - mean) * (value - mean) - spread);
      jitter += rate * ((value - last) * (value - last) - jitter);
      mean += max(1 - jitter / (2 * spread + 1e-12), floor) * (value - mean);
    }
    last = value;
    return mean;
  }
};

template <int MOST_RECENT>
struct ThresholdKelly {
  double threshold, attenuation, has_settled, trade_rate_target, sharpe_target, threshold_gain, attenuation_gain;
  WienerEma trade_rate;
  double seen, recent[MOST_RECENT];  // a ring

  template <class ResultOf>
  DEVICE void update(double rate, ResultOf result_of, int episodes) {
    if (!has_settled) threshold = min(max(threshold + threshold_gain * (trade_rate.update(rate) - trade_rate_target), 0.5), 1.0);
    long long count = seen;
    for (int episode = max(episodes - MOST_RECENT, 0); episode < episodes; ++episode) recent[count++ % MOST_RECENT] = result_of(episode);
    seen = count, count = min(count, 1LL * MOST_RECENT);
    double mean = 0, squares = 0;
    for (int i = 0; i < count; ++i) mean += recent[i];
    mean /= count;
    for (int i = 0; i < count; ++i) squares += (recent[i] - mean) * (recent[i] - mean);
    if (squares > 0) attenuation = min(max(attenuation + attenuation_gain * (mean / sqrt(squares / (count - 1)) - sharpe_target), 0.1), 1.0);
  }
};
