// `Deciding` turns a network's features into an action, and `Sending` an action into an order.
#pragma once
#if FOXRL_CONTINUOUS
#include "acting/box.cuh"
#else
#include "acting/table.cuh"
#endif
