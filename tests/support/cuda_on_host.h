// Runs a CUDA block on the host, with a fibre for each thread. A warp runs until it meets a barrier, and the order of
// warps turns with each barrier, so a missing one shows. Shared memory starts as NaN, so an unwritten read shows too.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
using std::abs, std::isfinite, std::max, std::min;

struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct Index { int x, y; };
static Index threadIdx, blockIdx, blockDim, gridDim;

// The compiler must assume that these change every register and all memory.
#define FIBRE_SWITCH __attribute__((noipa))

namespace host {

constexpr int WARP = 32, STACK_BYTES = 1 << 18, RUNS = -1, IN_WARP = -2, ENDED = -3;

struct Fibre {
  void* jump[5];
  int waits;  // for a barrier of this name, or one of the above
  void* share;
  void (*meet)(Fibre*);
};

static std::vector<Fibre> fibres;
static std::vector<float4> shared;
static void (*kernel)();
static void** arguments;
static void* scheduler[5];
static Fibre* current;
static int expected[2];

[[noreturn]] FIBRE_SWITCH static void jump_to(void** place) { __builtin_longjmp(place, 1); }

FIBRE_SWITCH static void wait_for(int what) {
  current->waits = what;
  if (!__builtin_setjmp(current->jump)) jump_to(scheduler);
}

FIBRE_SWITCH static void resume(int thread) {
  current = &fibres[thread];
  threadIdx = {thread % blockDim.x, thread / blockDim.x};
  if (!__builtin_setjmp(scheduler)) jump_to(current->jump);
}

static void live() {
  for (;;) wait_for(ENDED), kernel();
}

FIBRE_SWITCH static void start(Fibre& fibre) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {std::malloc(STACK_BYTES), 0, STACK_BYTES};
  makecontext(&context, live, 0);
  current = &fibre;
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

[[noreturn]] static void fail(const char* why) { std::fprintf(stderr, "%s\n", why), std::abort(); }

static void run_warp(int first) {
  for (Fibre* lanes = &fibres[first];;) {
    int meeting = 0;
    for (int lane = 0; lane < WARP; ++lane) {
      if (lanes[lane].waits == RUNS) resume(first + lane);
      meeting += lanes[lane].waits == IN_WARP;
    }
    if (!meeting) return;
    for (int lane = 0; lane < WARP; ++lane)
      if (meeting < WARP || lanes[lane].meet != lanes->meet) fail("A warp's lanes are not at the same instruction");
    lanes->meet(lanes);
    for (int lane = 0; lane < WARP; ++lane) lanes[lane].waits = RUNS;
  }
}

static void run_block(int threads) {
  std::fill(shared.begin(), shared.end(), float4{NAN, NAN, NAN, NAN});
  for (int thread = 0; thread < threads; ++thread) fibres[thread].waits = RUNS;
  for (int turn = blockIdx.x;; ++turn) {
    for (int first = 0; first < threads; first += WARP) run_warp(turn % 2 ? threads - WARP - first : first);
    const auto waiting = [&](int name) {
      return std::count_if(fibres.begin(), fibres.begin() + threads, [&](const Fibre& fibre) { return fibre.waits == name; });
    };
    if (waiting(ENDED) == threads) return;
    const int name = expected[1] && waiting(1) == expected[1];
    if (waiting(name) != expected[name]) fail("A barrier is never met");
    for (int thread = 0; thread < threads; ++thread)
      if (fibres[thread].waits == name) fibres[thread].waits = RUNS;
  }
}

template <class... Arguments, size_t... AT>
void call(void (*function)(Arguments...), void** values, std::index_sequence<AT...>) {
  function(*static_cast<Arguments*>(values[AT])...);
}

template <class... Arguments>
void call(void (*function)(Arguments...)) { call(function, arguments, std::index_sequence_for<Arguments...>()); }

// Runs `kernel`. `shape` is the grid, the block and the bytes of shared memory.
static void launch(const int* shape) {
  gridDim = {shape[0], shape[1]}, blockDim = {shape[2], shape[3]};
  const int threads = blockDim.x * blockDim.y;
  shared.resize(shape[4] / sizeof(float4));
  for (fibres.reserve(1024); int(fibres.size()) < threads;) start(fibres.emplace_back());
  for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y)
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block(threads);
}

// Once all lanes have come, `meet` sees the share of each.
static void in_warp(void* share, void (*meet)(Fibre*)) { current->share = share, current->meet = meet, wait_for(IN_WARP); }
static int lane() { return (current - fibres.data()) % WARP; }

}  // namespace host

template <class To, class From>
To same_bits(From value) {
  To result;
  std::memcpy(&result, &value, sizeof result);
  return result;
}

inline float __int_as_float(int bits) { return same_bits<float>(bits); }
inline int __float_as_int(float value) { return same_bits<int>(value); }
inline int __float2int_rn(float value) { return std::lrint(value); }
inline long long __float2ll_rn(float value) { return std::llrint(value); }
inline double __dmul_rn(double x, double y) { return x * y; }
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
#define __logf logf
#define __log2f log2f
#define __popc __builtin_popcount
#define __ffs __builtin_ffs
inline float fast_exp2(float x) { return std::exp2(x); }
inline float fast_reciprocal(float x) { return 1 / x; }
inline void prefetch(const void*) {}
inline void prefetch_to_l1(const void*) {}
inline float* dynamic_shared() { return &host::shared.data()->x; }

template <class Number, class Other>
Number atomicAdd(Number* sum, Other value) { return std::exchange(*sum, *sum + value); }
inline float atomicExch(float* place, float value) { return std::exchange(*place, value); }
inline void add_pair(float* address, float2 pair) { address[0] += pair.x, address[1] += pair.y; }

inline void barrier(int name, int threads) { host::expected[name] = threads, host::wait_for(name); }
inline void __syncthreads() { barrier(0, blockDim.x * blockDim.y); }
inline void __syncwarp() { host::in_warp(nullptr, [](host::Fibre*) {}); }

template <class Value>
Value __shfl_sync(unsigned, Value value, int from) {
  struct Share { Value given, got; int from; } share{value, {}, from};
  host::in_warp(&share, [](host::Fibre* lanes) {
    const auto of = [&](int lane) { return static_cast<Share*>(lanes[lane].share); };
    for (int lane = 0; lane < host::WARP; ++lane) of(lane)->got = of(of(lane)->from)->given;
  });
  return share.got;
}

template <class Value>
Value __shfl_xor_sync(unsigned mask, Value value, int bits) { return __shfl_sync(mask, value, host::lane() ^ bits); }
template <class Value>
Value __shfl_up_sync(unsigned mask, Value value, int back) { return __shfl_sync(mask, value, host::lane() - (host::lane() < back ? 0 : back)); }

inline unsigned __ballot_sync(unsigned, unsigned vote) {
  host::in_warp(&vote, [](host::Fibre* lanes) {
    unsigned votes = 0;
    for (int lane = 0; lane < host::WARP; ++lane) votes |= *static_cast<unsigned*>(lanes[lane].share) << lane;
    for (int lane = 0; lane < host::WARP; ++lane) *static_cast<unsigned*>(lanes[lane].share) = votes;
  });
  return vote;
}

inline bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote); }

inline void tensor_core(float (&sums)[4], float4 a, float2 b) {
  struct Share { float* sums; float4 a; float2 b; } share{sums, a, b};
  host::in_warp(&share, [](host::Fibre* lanes) {
    const auto tf32 = [](float x) { return __int_as_float(__float_as_int(x) & ~0x1fff); };
    float left[16][8], right[8][8], product[16][8] = {};
    for (int lane = 0; lane < host::WARP; ++lane) {
      const Share& held = *static_cast<Share*>(lanes[lane].share);
      const int g = lane / 4, t = lane % 4;
      left[g][t] = tf32(held.a.x), left[g + 8][t] = tf32(held.a.y), left[g][t + 4] = tf32(held.a.z), left[g + 8][t + 4] = tf32(held.a.w);
      right[t][g] = tf32(held.b.x), right[t + 4][g] = tf32(held.b.y);
    }
    for (int m = 0; m < 16; ++m)
      for (int k = 0; k < 8; ++k)
        for (int n = 0; n < 8; ++n) product[m][n] += left[m][k] * right[k][n];
    for (int lane = 0; lane < host::WARP; ++lane)
      for (int i = 0; i < 4; ++i) static_cast<Share*>(lanes[lane].share)->sums[i] += product[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
  });
}
