// Reference: plugins/encoder/mlp.py, and its gradient by autograd.
#pragma once
#include "config.h"
#include "dense.h"

class Mlp {
 public:
  static constexpr int MOST_LAYERS = 16;

  // It will give the features of up to `places` rows at once.
  Mlp(const EncoderConfig& config, Parameters& parameters, Arena& arena, int, int places, bool) : config(config) {
    for (int layer = 0; layer < config.layers; ++layer) layers[layer] = Dense::from(parameters, width_of(layer), config.width);
    for (int layer = 0; layer <= config.layers; ++layer) hidden[layer] = arena.tile(width_of(layer), places);
    d_spare = arena.tile(config.width, places);
  }

  void start() { clear(hidden[0], width_of(0), BAND); }

  // For a band of episodes.
  Tile step(Tile observations, int) {
    const int older = width_of(0) - config.inputs;
    each_cell(width_of(0), BAND, [&](int i, int row) { hidden[0](i, row) = i < older ? hidden[0](i + config.inputs, row) : observations(i - older, row); });
    return through_layers(BAND);
  }

  Tile encode(const Sequences& seen, const int* places, int count) {
    clear(hidden[0], width_of(0), padded(count));
    for (int n = 0; n < count; ++n)
      for (int lag = 0; lag < config.stack && (!lag || lag <= places[n] % seen.length); ++lag) {
        const float* observation = seen.observations + Index(places[n] - lag) * config.inputs;
        for (int i = 0; i < config.inputs; ++i) hidden[0].at((config.stack - 1 - lag) * config.inputs + i, n) = observation[i];
      }
    return through_layers(padded(count));
  }

  // Of the latest `encode`. It spoils `d_features`.
  void backward(Tile d_features, const int*, int count, Gradient gradient) const {
    const int rows = padded(count);
    Tile d_output = d_features;
    for (int layer = config.layers - 1; layer >= 0; --layer) {
      const Tile output = hidden[layer + 1], d_input = (config.layers - layer) % 2 ? d_spare : d_features;
      each_cell(config.width, rows, [&](int i, int row) { d_output(i, row) = output(i, row) > 0 ? d_output(i, row) : Lanes{}; });
      layers[layer].weight_gradient(d_output, hidden[layer], rows, gradient);
      if (layer) layers[layer].input_gradient(d_output, d_input, rows);
      d_output = d_input;
    }
  }

 private:
  const EncoderConfig config;
  Dense layers[MOST_LAYERS];
  Tile hidden[MOST_LAYERS + 1], d_spare;

  int width_of(int layer) const { return layer ? config.width : config.stack * config.inputs; }

  Tile through_layers(int rows) const {
    for (int layer = 0; layer < config.layers; ++layer) {
      const Tile output = hidden[layer + 1];
      layers[layer].apply(hidden[layer], output, rows);
      each_cell(config.width, rows, [&](int i, int row) { output(i, row) = max(output(i, row), all(0)); });
    }
    return hidden[config.layers];
  }
};
