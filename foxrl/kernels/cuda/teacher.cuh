// Reference: taught_actions in learn/imitation.py.
#pragma once
#include "tile.cuh"

struct ThresholdRule { float column, sign, limit, action, other, weight; };

struct Teacher {
  const ThresholdRule* rules;
  long long count, usual;

  DEVICE int action(Column observation) const {
    int chosen = usual;
    for (const ThresholdRule* rule = rules; rule < rules + count; ++rule)
      if (rule->sign * observation[int(rule->column)] + rule->weight * observation[int(rule->other)] > rule->limit) chosen = rule->action;
    return chosen;
  }
};
