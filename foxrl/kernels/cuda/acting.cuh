// `ActionChooser` turns a network's features into an action, and `OrderSender` an action into an order.
// Composed with: the sizes of `simulator_sizes` in learn/engines/device.py.
#pragma once
#include "sim/core/observation.h"

constexpr InputLayout LAYOUT{MARKET_INPUTS, CONTINUOUS, HAS_WORKING_ORDER_INPUTS, HAS_SIDE_INPUT};

#if FOXRL_CONTINUOUS
#include "acting/box.cuh"
#else
#include "acting/table.cuh"
#endif
