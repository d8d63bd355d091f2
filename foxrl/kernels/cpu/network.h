// An encoder with a head's layer on it. Reference: learn/network.py.
#pragma once
#include "heads.h"
#include "mamba2_backward.h"
#include "mlp.h"

template <class Encoder>
struct Network {
  const HeadConfig head;
  Parameters parameters;
  Encoder encoder;
  const Dense layer;

  Network(const NetworkConfig& config, const float* weights, Arena& arena, int steps, int places, bool learns = false)
      : head(config.head), parameters{weights}, encoder(config.encoder, parameters, arena, steps, padded(places), learns),
        layer(Dense::from(parameters, config.encoder.width, head.actions * head.outputs)) {}
};

template <class Type>
struct Chosen { using Is = Type; };

template <class Use>
auto with_encoder(const NetworkConfig& config, Use use) {
  return config.encoder.kind == MAMBA2 ? use(Chosen<Mamba2>{}) : use(Chosen<Mlp>{});
}

template <class Use>
INLINE void with_head(const HeadConfig& config, Use use) {
  if (config.kind == C51) use(Categorical{{config}});
  else if (config.kind == QUANTILE) use(Quantiles{{config}});
  else use(Scalar{config});
}

// Every action's outputs and their means.
struct Scores {
  Tile outputs, means;

  Scores(const HeadConfig& head, Arena& arena, int places)
      : outputs(arena.tile(head.actions * head.outputs, padded(places))), means(arena.tile(head.actions, padded(places))) {}

  __attribute__((noinline)) void compute(const HeadConfig& config, const Dense& layer, Tile features, int count) const {
    for (int band = 0; band < count; band += BAND) {
      layer.apply({features.first + band, features.stride}, {outputs.first + band, outputs.stride}, BAND);
      with_head(config, [&](auto head) {
        for (int action = 0; action < head.actions; ++action)
          for (int row = band; row < band + BAND; row += LANES) means(action, row) = head.mean(outputs + action * head.outputs, row);
      });
    }
  }
};
