// Acting in the box of an adapter. Reference: FlowNetwork.act in learn/flow/network.py.
#pragma once
#include "batch.cuh"
#include "sim/core/quote_adapter.h"

template <int COUNT> struct AdapterFor { using Type = QuoteAdapter; };
template <> struct AdapterFor<1> { using Type = Adapter; };

struct OrderSender {
  static constexpr int WIDTH = POINT_WIDTH;
  AdapterFor<LEGS>::Type adapter;

  // A lane that does not play has no orders to read.
  template <class Sent>
  DEVICE OrderSender(const SimParams& params, const Account& account, const Row& row, const Sent& sent, bool plays)
      : adapter(params, account, row, plays ? lots_in_flight(params, account, sent) : 0) {}

  DEVICE void write(const SimParams& params, Account& account, const float* action, Action* stored, Command* commands) const {
    stored[0] = action[0], stored[1] = action[1];
    adapter.commands_for(params, account.carried, action, commands);
  }
};

// A step's draws are the noise that explores, and then the actor's own. `chunk` lasts until it is used up.
template <class Head, class>
struct ActionChooser {
  using Chosen = float;
  static constexpr int CHUNK = Head::OUTPUTS / ACTIONS, TILES = Head::OUTPUTS + Head::SCRATCH;
  Tile chunk;

  static DEVICE bool needs_draws(const SimParams&) { return true; }

  DEVICE void run_network(const SimParams&, const float* weights, Tile features, Tile draws, int step) const {
    if (step % CHUNK == 0) Head::one_step(weights, features, draws + ACTIONS, chunk, chunk + Head::OUTPUTS);
  }

  DEVICE void choose(const SimParams& params, Column draws, int column, int step, float* chosen, bool& finite) const {
#pragma unroll
    for (int i = 0; i < ACTIONS; ++i) {
      const float planned = chunk(step % CHUNK * ACTIONS + i, column);
      finite &= isfinite(planned);
      chosen[i] = clamp(clamp(planned, -1, 1) + params.exploration * draws[i], -1, 1);
    }
  }
};
