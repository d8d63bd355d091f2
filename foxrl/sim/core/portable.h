// All that differs between the CPU's build of the simulator and the GPU's.
// Accounts and rewards are the same on both, bit for bit. Observations and normal draws differ by rounding.
#pragma once

#ifdef FOXRL_HOST

#include <math.h>

#define DEVICE inline
#define UNROLLED
#define BY_FOURS
#define NO_UNROLL

using Real = double;

constexpr bool HAS_MIN_ORDER = true;

template <class Number>
Number min(Number x, Number y) { return y < x ? y : x; }
template <class Number>
Number max(Number x, Number y) { return x < y ? y : x; }

DEVICE double product(double x, double y) { return x * y; }  // build.py forbids fusing it with an addition
DEVICE float ratio(Real x, Real y) { return float(x / y); }
DEVICE Real log_one_plus(Real x) { return log1p(x); }

#else

#include "intrinsics.cuh"

#define UNROLLED _Pragma("unroll")
#define BY_FOURS _Pragma("unroll 4")
#define NO_UNROLL _Pragma("unroll 1")

using Real = float;

constexpr bool HAS_MIN_ORDER = FOXRL_MIN_ORDER;  // above one lot. Without one, a kernel saves its registers.

DEVICE double product(double x, double y) { return __dmul_rn(x, y); }  // never fused with an addition
DEVICE float ratio(Real x, Real y) { return x * fast_reciprocal(y); }
DEVICE Real log_one_plus(Real x) { return __logf(1 + x); }

#endif

DEVICE int sign(int value) { return (value > 0) - (value < 0); }
DEVICE int magnitude(int value) { return value < 0 ? -value : value; }
