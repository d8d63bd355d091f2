// What the kernels that play whole episodes share.
// Composed with: Encoder, Head, Selector, command_of, what acting.cuh and
// noise.cuh need, TRADERS, BLOCKS_AT_ONCE and SHARED_BYTES.
//
// A block plays 32 episodes. Its last warps trade, an episode in each lane, and the others are the network's workers.
// What does not fit in shared memory stays in global memory.
#pragma once
#include "acting.cuh"
#include "noise.cuh"

static_assert(Encoder::WEIGHTS == ENCODER_WEIGHTS && Head::WEIGHTS == HEAD_WEIGHTS,
              "A header and its plugin disagree about the number of weights");

using Decision = ActionChooser<Head, Selector>;
using Sent = SentCommands<StoredCommand, KernelShape, USED_BITS, true>;

constexpr int THREADS = LANES * (WORKERS + TRADERS);
// The floats of `SharedTiles`.
constexpr int SCRATCH = (INPUTS + Encoder::WIDTH + Decision::TILES + 2 * DRAWS + Encoder::SCRATCH) * TILE_STRIDE;
constexpr int MEMORY = Encoder::MEMORY * LANES;
constexpr int BUDGET = SHARED_BYTES / sizeof(float);
constexpr int SHARED_SCRATCH = SCRATCH <= BUDGET ? SCRATCH : 0;
constexpr int SHARED_MEMORY = SHARED_SCRATCH + MEMORY <= BUDGET ? MEMORY : 0;
constexpr int SHARED_WEIGHTS = SHARED_SCRATCH + SHARED_MEMORY + ALL_WEIGHTS <= BUDGET ? ALL_WEIGHTS : 0;
constexpr int SWEEPS_STRIDE = 2 * MOST_SWEEPS * SWEEP_BYTES / sizeof(float) + 1;  // odd, to spread over the banks
constexpr int SWEEPS = LANES * SWEEPS_STRIDE;
constexpr int SHARED_SWEEPS = SHARED_SCRATCH + SHARED_MEMORY + SHARED_WEIGHTS + SWEEPS <= BUDGET ? SWEEPS : 0;
constexpr int WORKSPACE = Noise::COPY + SCRATCH - SHARED_SCRATCH + MEMORY - SHARED_MEMORY + SWEEPS - SHARED_SWEEPS;

// Tells the host what to allocate for a block: floats of shared memory, and of workspace.
extern "C" __global__ void block_needs(int* needs) {
  needs[0] = SHARED_SCRATCH + SHARED_MEMORY + SHARED_WEIGHTS + SHARED_SWEEPS;
  needs[1] = WORKSPACE;
}

struct SharedTiles {
  Tile observations, features = observations + INPUTS, chooser_tiles = features + Encoder::WIDTH;
  Tile both_draws = chooser_tiles + Decision::TILES, scratch = both_draws + 2 * DRAWS;

  DEVICE Tile draws(int step) const { return both_draws + step % 2 * DRAWS; }
};

DEVICE void hand_over() { barrier(0, THREADS); }

// The market is replayed, so what a step will read is known before its action is. Where orders rest, that is every
// event on the way, and the traders are busy, so some workers share the fetching.
constexpr int HELPERS = HAS_LIMIT_ORDERS ? 4 : 1;

DEVICE void look_ahead(const MarketData& market, const Row* row, bool has_row_after_next, int helper) {
  const Row from = row[0], to = row[1];
  const auto fetch_book = [&](int book, bool is_urgent) {
    const Level *bids = market.levels + 2LL * book * DEPTH, *asks = bids + DEPTH;
    if (is_urgent) prefetch_to_l1(bids), prefetch_to_l1(asks);
    else prefetch(bids), prefetch(asks);
  };
  if (helper == 0 && has_row_after_next) prefetch(row + 2);
  if (!HAS_LIMIT_ORDERS) return fetch_book(to.arrival_book, false);
  if (helper == 0) fetch_book(from.arrival_book, true);
  if (helper == 1) prefetch_to_l1(market.events + min(from.arrival + 1, to.arrival));
  if (helper == 2) fetch_book(min(from.arrival_book + 1, to.arrival_book), true);
#pragma unroll 1
  for (int book = from.arrival_book + 1 + helper; book <= to.arrival_book; book += HELPERS) fetch_book(book, false);
#pragma unroll 1
  for (int event = to.arrival - 2 * helper; event > from.arrival; event -= 2 * HELPERS) prefetch(market.events + event);
}

// Episodes that take different ways through the code hold each other up, so several warps share them.
constexpr int TRADERS_LANES = LANES / TRADERS;
DEVICE int traders_column() { return (worker() - WORKERS) * TRADERS_LANES + lane() % TRADERS_LANES; }

// Opened again, so that the compiler knows which fields are zero, and keeps no register for those that stay so.
DEVICE Account reopened(const MarketData& market, const Account& opened) {
  return open_episode(opened.episode, opened.start, market.rows[opened.start], HAS_PARENT ? opened.parent : Parent{});
}

// Where a block keeps things.
struct Places {
  SharedTiles tiles;
  const float* weights;
  float *memory, *noisy_head, *sweeps;

  DEVICE Sweep* sweeps_of(int column) const { return reinterpret_cast<Sweep*>(sweeps + column * SWEEPS_STRIDE); }
};

// By the whole block. Columns past the last episode stay zero, so that the network has something finite to work on.
DEVICE Places set_up_block(const float* weights, float* all_workspaces) {
  float* const shared = dynamic_shared();
  float* const noisy_head = all_workspaces + (1LL * blockIdx.y * gridDim.x + blockIdx.x) * WORKSPACE;
  float* const workspace = noisy_head + Noise::COPY;
  float* const memory = SHARED_MEMORY ? shared + SHARED_SCRATCH : workspace + SCRATCH - SHARED_SCRATCH;
  float* const shared_weights = shared + SHARED_SCRATCH + SHARED_MEMORY;
  float* const sweeps = SHARED_SWEEPS ? shared_weights + SHARED_WEIGHTS : noisy_head + WORKSPACE - SWEEPS;
  for (int i = thread_in_block(); i < SHARED_WEIGHTS; i += THREADS) shared_weights[i] = weights[i];
  for (int i = thread_in_block(); i < MEMORY; i += THREADS) memory[i] = 0;
  const SharedTiles tiles{{SHARED_SCRATCH ? shared : workspace}};
  for (int i = thread_in_block(); i < INPUTS * TILE_STRIDE; i += THREADS) tiles.observations.first[i] = 0;
  __syncthreads();
  return {tiles, SHARED_WEIGHTS ? shared_weights : weights, memory, noisy_head, sweeps};
}

// By the workers, while the traders are at work. `starts` and `sides` are those of the block's episodes.
DEVICE void observe_market(const MarketData& market, const SimParams& params, Tile observations, const int* starts, const int* sides, int episodes,
                           int step) {
#pragma unroll 1
  for (int i = thread_in_block(); i < episodes * MARKET_INPUTS; i += LANES * WORKERS) {
    const int column = i / MARKET_INPUTS, input = i % MARKET_INPUTS;
    const float* feature = market.features + (1LL * starts[column] + step) * MARKET_INPUTS + input;
    prefetch(feature + MARKET_INPUTS * min(2, params.horizon - step));
    observations(input, column) = market_input(params, sides[column], input, *feature);
  }
  const int helper = WORKERS - 1 - worker();
  if (HAS_LIMIT_ORDERS && helper < HELPERS && lane() < episodes)
    look_ahead(market, market.rows + starts[lane()] + step, step + 2 <= params.horizon, helper);
}
