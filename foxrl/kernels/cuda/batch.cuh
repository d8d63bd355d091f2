// The episodes of one launch, as the host lays them out.
#pragma once
#include "sim/core/episode.h"
#include "tile.cuh"

#if FOXRL_CONTINUOUS
using Action = float;
#else
using Action = unsigned char;
#endif

using StoredCommand = FOXRL_STORED_COMMAND;

// For each member of a population. From `sent` on, the arrays have a column for each step.
// The last three have `entries` rows a member, so that they can be a replay.
struct Batch {
  Account* accounts;
  StoredCommand* sent;
  LedgerLine* ledger;  // null where only the rewards are needed
  Action* actions;
  float* rewards;
  float* observations;  // null unless they are to be recorded
  long long episodes, entries;

  DEVICE long long entry(int member, const SimParams& params, int episode) const {
    return member * entries + (params.first_entry + episode) % int(entries);
  }
};
