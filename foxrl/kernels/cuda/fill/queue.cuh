// Reference: _pessimistic in plugins/fill/queue.py.
#pragma once
#include "tile.cuh"

struct PessimisticQueue {
  static DEVICE int requeue(int ahead, int level_size) { return min(ahead, level_size); }
};
