// The terms of a batch of episodes. On a GPU they lie in mapped-pinned memory: the host writes them, and reads the
// last field back, without a copy.
#pragma once
#include "portable.h"

constexpr int MIRROR_WORDS = 10;
constexpr int ORDER_PLACES = 4;
constexpr int ORDER_SIZES = 4;
constexpr int CERTAIN = 1000;

// A task, as data. `Mandate` in sim/mandate.py says what each means.
struct Mandate {
  int max_position, opening_lots, reduces_only, ends_when_flat, close_penalty_ticks;
  int side, min_lots, min_steps, price_step, min_order;
  double limit_ticks, max_participation;
};

// How others answer a resting order of ours, by its place and its size. reaction.h has the model.
struct Reaction {
  int from_lots[ORDER_SIZES];                        // the least of each size
  int lost[ORDER_PLACES][ORDER_SIZES];               // of CERTAIN: the share of the time in which it gets no trades
  float retreat_spreads[ORDER_PLACES][ORDER_SIZES];  // of the far quote
};

struct SimParams {
  long long key;  // of the random stream
  long long refill_ns;  // after which a level that we have left alone is whole again
  double maker_fee_ticks, taker_fee_ticks;
  double maker_fee_rate, taker_fee_rate;  // more ticks a lot, for each unit of the price
  double impact_ticks_per_lot, half_lives_a_ns;
  double unit_ticks;    // 1, unless prices are finer than a tick
  double result_scale;  // 1, unless results are for each lot
  Mandate mandate;
  Reaction reaction;
  int first_episode;  // of this part of the batch
  int horizon;
  int units_a_tick;   // of prices
  int lots;           // of an order that has no size of its own
  int rungs;          // the prices at which the adapter rests: none, or those of one of its ladders
  int mirrored[MIRROR_WORDS];  // a bit for each of the market's inputs: it changes sign with the side
  int queue_setting;  // for the fill model's `on_depth`
  int drawn_lots;     // that a drawn fill is for
  int has_queues;     // bars have none
  int depths;         // levels of a side that the data shows
  float holding_charge, message_charge;  // of the reward
  float threshold;    // of the confidence gate
  float exploration;
  int stays_open;  // 1: nothing is closed at the horizon, since a live close meets books that are still to come
  int explore;     // 0 plays greedily, whatever the selector
  int first_entry;  // of the replay, for the first episode
  int idle;        // 1: this member of a population has ended
  int non_finite;  // set by the device if the network gave NaN or infinity
};

// What a batch needs of the exchange. A kernel has these as constants, and so leaves out the code of the rest.
struct Shape {
  int legs, has_limit_orders, has_impact, draws_fills, has_exact_queues, has_fee_rate, has_reaction;
};

// A controller's attenuation shrinks orders to the minimum at the least. It leaves those that only lower risk as they are.
DEVICE int attenuated_lots(const SimParams& params, double attenuation) {
  return params.mandate.reduces_only ? params.lots : max(params.mandate.min_order, int(rint(attenuation * params.lots)));
}
