// The terms of a batch of episodes. On a GPU they lie in mapped-pinned memory: the host writes them, and reads the
// last field back, without a copy.
#pragma once
#include "portable.h"

struct SimParams {
  long long key;  // of the random stream
  double fee_ticks;
  double half_unit_ticks;  // 0.5, unless prices are finer than a tick or rewards are for each lot
  int first_episode;       // of this part of the batch
  int horizon;
  int max_position;
  int units_a_tick;  // of prices
  int close_penalty;
  int lots;           // of an order that has no size of its own
  int is_execution;       // 1: the episode opens with a parent order, and every order works it off
  int rests;          // 0: the adapter sends only market orders
  int mirrored;       // bits of the market's inputs that change sign with the side, from the last
  int queue_setting;  // for the fill model's `on_depth`
  int drawn_lots;     // that a drawn fill is for; 0: fills come from the queue instead
  float threshold;    // of the confidence gate
  float exploration;
  int stays_open;  // 1: nothing is closed at the horizon, since a live close meets books that are still to come
  int explore;     // 0 plays greedily, whatever the selector
  int first_slot;  // of the replay, for the first episode
  int idle;        // 1: this member of a population has ended
  int non_finite;  // set by the device if the network gave NaN or infinity
};

// A controller's attenuation shrinks orders to one lot at the least. It leaves a parent's children as they are.
DEVICE int attenuated_lots(const SimParams& params, double attenuation) {
  return params.is_execution ? params.lots : max(1, int(rint(attenuation * params.lots)));
}
