// The episodes of a training round. Reference: MemberContext.explore in learn/agent.py.
#pragma once
#include "batch.cuh"
#include "sim/core/rng.h"

// Reference: TrainingData.drawn_starts.
struct Starts {
  const int* rows;
  long long count;

  DEVICE Account open(const MarketData& market, const SimParams& params, long long key, int episode) const {
    const int start = rows[CounterRng{key, episode, 0}.below(count)];
    return open_episode(episode, start, market.rows[start], parent_for(params, episode, market.rows[start]));
  }
};

// What a step's reward is to lose. Reference: control_variate in learn/forecast.py.
struct Luck {
  const float *surprises, *usual_earnings;

  DEVICE float of(const Account& account, const LedgerLine* ledger, int step, int horizon) const {
    const Parent& parent = account.parent;
    const bool is_decided = !parent.lots && !ledger[step].maker_lots && step < horizon - 1;
    const int held = is_decided ? ledger[step].position : step ? ledger[step - 1].position : -parent.side * parent.lots;
    return held * surprises[account.start + step] + *usual_earnings;
  }
};
