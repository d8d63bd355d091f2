// `ActionChooser` turns a network's features into an action, and `OrderSender` an action into commands.
// Composed with: Fill, and the sizes of `simulator_sizes` in learn/engines/device.py.
#pragma once
#include "batch.cuh"
#include "sim/core/observation.h"

constexpr InputLayout LAYOUT{MARKET_INPUTS, CONTINUOUS, ORDERS_SHOWN, HAS_SIDE_INPUT, HAS_COUNTDOWN, SHOWS_PARENT, SCALES_ORDERS};

struct KernelShape {
  static constexpr int legs = LEGS, has_limit_orders = HAS_LIMIT_ORDERS, has_impact = HAS_IMPACT, draws_fills = DRAWS_FILLS;
  static constexpr int has_exact_queues = HAS_EXACT_QUEUES, has_fee_rate = HAS_FEE_RATE, has_reaction = HAS_REACTION;
};

template <class Sent>
using Trading = Step<Exchange<Fill, KernelShape>, Sent>;

#if FOXRL_CONTINUOUS
#include "acting/box.cuh"
#else
#include "acting/table.cuh"
#endif
