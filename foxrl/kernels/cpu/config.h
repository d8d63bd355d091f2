// What Python tells the library of a network, and of a batch to learn from.
#pragma once

enum EncoderKind { MLP, MAMBA2 };
enum HeadKind { SCALAR, C51, QUANTILE };
enum SelectorKind { GREEDY, EPSILON, THOMPSON, SOFTMAX };

struct EncoderConfig {
  int kind, inputs, width;
  int layers, stack;         // of an MLP. Without layers it is the identity.
  int heads, state, window;  // of Mamba-2
};

// Each head reads its own settings, which have their names in conf/head/.
struct HeadConfig {
  int kind, actions, outputs, bonus_is_online;
  float alpha, tau, floor, vmin, vmax, loss_knee, kappa, cvar, action_gap, mean_weight;
};

struct NetworkConfig {
  EncoderConfig encoder;
  HeadConfig head;
};

// `SequenceBatch` of learn/dqn/replay.py.
struct SequenceBatch {
  const float* observations;
  const long long* steps;
  const long long* following;
  const long long* action;
  const float* reward;
  const float* discount;
  const float* weight;
  int sequences, window, span, length;
};

// Some sequences' observations, end to end. A place is one of their rows.
struct Sequences {
  const float* observations;
  int count, length;
};
