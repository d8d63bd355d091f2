// Acting from a table of commands. Reference: Network.act in learn/network.py.
#pragma once
#include "batch.cuh"

// The commands that a step's action sends.
struct OrderSender {
  static constexpr int WIDTH = 1;

  template <class Sent>
  DEVICE OrderSender(const SimParams&, const Account&, const Row&, const Sent&, bool) {}
  template <class Number>
  DEVICE void write(const SimParams&, Account&, const Number* action, Action* stored, Command* commands) const {
    *stored = *action;
#pragma unroll
    for (int leg = 0; leg < LEGS; ++leg) commands[leg] = command_of(*action, leg);
  }
};

template <class Head, class Selector>
struct ActionChooser {
  using Chosen = int;
  static constexpr int TILES = 2 * ACTIONS;
  Tile scores, values = scores + ACTIONS;

  static DEVICE bool needs_draws(const SimParams& params) { return params.explore; }

  // By all workers.
  DEVICE void run_network(const SimParams& params, const float* weights, Tile features, Tile draws, int) const {
    Head::each_action(weights, features, [&](int action, int row, const auto& returns) {
      const float score = params.explore ? Selector::score(returns, draws(action, row)) : returns.value;
      if (returns.leads) scores(action, row) = score, values(action, row) = returns.value;
    });
  }

  // The action with the highest score. Ties go to the higher value, and then to the first.
  DEVICE void choose(const SimParams& params, Column draws, int column, int, int* chosen, bool& finite) const {
    int best = 0;
    float top = scores(0, column), top_value = values(0, column), total = top_value;
#pragma unroll
    for (int action = 1; action < ACTIONS; ++action) {
      const float score = scores(action, column), value = values(action, column);
      if (score > top || (score == top && value > top_value)) best = action, top = score, top_value = value;
      total += value;
    }
    finite &= isfinite(total);
    *chosen = params.explore ? Selector::choose(best, ACTIONS, draws[ACTIONS], draws[ACTIONS + 1], params.exploration) : best;
  }
};
