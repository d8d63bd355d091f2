// The episodes of one launch, as the host lays them out.
#pragma once
#include "sim/core/episode.h"
#include "tile.cuh"

#if FOXRL_CONTINUOUS
using Action = float;
#else
using Action = unsigned char;
#endif

#if FOXRL_SIZED_ORDERS
using StoredOrder = int;
#else
using StoredOrder = signed char;
#endif

using Sent = SentOrders<StoredOrder>;

// For each member of a population. All arrays but the first have a column for each step.
// The last three have `slots` rows a member, so that they can be a replay.
struct Batch {
  Account* accounts;
  StoredOrder* sent;
  Action* actions;
  float* rewards;
  float* observations;  // null unless they are to be recorded
  long long episodes, slots;

  DEVICE long long slot(int member, const SimParams& params, int episode) const {
    return member * slots + (params.first_slot + episode) % int(slots);
  }
};
