// How a block shares its work. A block plays a tile of episodes, one in each lane of a warp. Its warps are
// workers, which split a layer's outputs between them. So all lanes of a warp read the same weight, and
// neighbouring lanes read neighbouring values.
//
// Built for the host, a block is one worker with one episode, which lets tests run all of it without a GPU.
#pragma once

#ifdef __CUDACC__

#define DEVICE __device__ __forceinline__
constexpr int LANES = 32;
constexpr int WORKERS = FOXRL_WORKERS;
DEVICE int lane() { return threadIdx.x; }
DEVICE int worker() { return threadIdx.y; }
DEVICE void sync_workers() { __syncthreads(); }
DEVICE float fast_exp(float x) { return __expf(x); }
DEVICE float fast_divide(float x, float y) { return __fdividef(x, y); }
// Never fused with an addition, so that it rounds as the reference does.
DEVICE double product(double x, double y) { return __dmul_rn(x, y); }

#else

#include <algorithm>
#include <cmath>
#define DEVICE inline
#define __global__
#define __launch_bounds__(...)
#define __shared__ static
using std::abs;
using std::isfinite;
using std::max;
using std::min;
struct alignas(16) float4 { float x, y, z, w; };
struct Index { int x; };
extern "C" { Index blockIdx; }  // the test sets it before each call
constexpr Index threadIdx{0}, blockDim{1};
constexpr int LANES = 1;
constexpr int WORKERS = 1;
DEVICE int lane() { return 0; }
DEVICE int worker() { return 0; }
DEVICE void sync_workers() {}
DEVICE float fast_exp(float x) { return std::exp(x); }
DEVICE float fast_divide(float x, float y) { return x / y; }
DEVICE double product(double x, double y) { return x * y; }

#endif

// For kernels with one thread for each item.
DEVICE int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// An episode's own floats, interleaved with those of the other lanes.
struct Column {
  float* first;
  DEVICE float& operator[](int index) const { return first[index * LANES]; }
  DEVICE Column operator+(int offset) const { return {first + offset * LANES}; }
};
