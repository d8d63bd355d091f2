// One update's gradient: sample, encode with both networks, target, loss and backward.
// Reference: Learner.update in learn/dqn/learner.py, up to the optimiser. A block takes a stint of one member's tiles.
// Composed with: Encoder, Head, INPUTS, ACTIONS, CONTEXT, ALL_WEIGHTS, DOUBLE_Q, IMITATES, STINT and SHARED_BYTES.
#include "replay.cuh"
#include "teacher.cuh"

using Encoding = Learning<Encoder>;
using Scoring = Learning<Head>;

constexpr float MARGIN = 0.05f;
constexpr int SCRATCH = Encoding::SCRATCH > Scoring::SCRATCH ? Encoding::SCRATCH : Scoring::SCRATCH;

// Listing a tile's steps is mostly waiting, so a block lists several at once.
constexpr int AHEAD = STINT < 4 ? STINT : 4;

// What does not fit in shared memory lies in a workspace in global memory. These are floats.
constexpr int BUDGET = (SHARED_BYTES - (AHEAD - 1) * int(sizeof(Listed))) / int(sizeof(float));
constexpr int MAIN_FLOATS = (INPUTS + 3 * Encoder::WIDTH + 2 * ACTIONS) * TILE_STRIDE;
constexpr int KEPT_FLOATS = Encoding::KEPT * TILE_STRIDE, SCRATCH_FLOATS = SCRATCH * TILE_STRIDE;
constexpr int SHARED_MAIN = MAIN_FLOATS <= BUDGET ? MAIN_FLOATS : 0;
constexpr int SHARED_KEPT = SHARED_MAIN + KEPT_FLOATS <= BUDGET ? KEPT_FLOATS : 0;
constexpr int SHARED_SCRATCH = SHARED_MAIN + SHARED_KEPT + SCRATCH_FLOATS <= BUDGET ? SCRATCH_FLOATS : 0;
constexpr int SHARED_TILES = SHARED_MAIN + SHARED_KEPT + SHARED_SCRATCH;
constexpr int GLOBAL_TILES = MAIN_FLOATS + KEPT_FLOATS + SCRATCH_FLOATS - SHARED_TILES;
constexpr int OWN_SUMS = STINT > 1 ? Encoder::WEIGHTS + Head::WEIGHTS : 0, WORKSPACE = GLOBAL_TILES + OWN_SUMS;

struct Tiles {
  float *shared, *workspace;
  Tile observations{SHARED_MAIN ? shared : workspace}, online = observations + INPUTS, target = online + Encoder::WIDTH;
  Tile d_online = target + Encoder::WIDTH, online_values = d_online + Encoder::WIDTH, target_values = online_values + ACTIONS;
  Tile kept{SHARED_KEPT ? shared + SHARED_MAIN : workspace + MAIN_FLOATS - SHARED_MAIN};
  Tile scratch{SHARED_SCRATCH ? shared + SHARED_TILES - SCRATCH_FLOATS : workspace + GLOBAL_TILES - SCRATCH_FLOATS};
};

// Tells the host what to allocate for a block: floats of shared memory, and of workspace for tiles and for sums.
extern "C" __global__ void learner_needs(int* needs) {
  needs[0] = SHARED_TILES;
  needs[1] = GLOBAL_TILES;
  needs[2] = OWN_SUMS;
}

struct Work {
  float* workspace;
  long long tiles, members;
};

// `visit(tiles, member, first tile)` for each stint of LENGTH tiles. With tiles in the workspace, a few blocks take
// all the work by turns, so that those stay in the cache.
template <int LENGTH, class Visit>
DEVICE void each_stint(Work work, Visit visit) {
  const Tiles tiles{dynamic_shared(), work.workspace + (1LL * blockIdx.y * gridDim.x + blockIdx.x) * WORKSPACE};
  if constexpr (GLOBAL_TILES == 0) {
    visit(tiles, blockIdx.y, blockIdx.x * LENGTH);
  } else {
    const int stints = ceil_div(work.tiles, LENGTH);
#pragma unroll 1
    for (int task = blockIdx.x; task < stints * work.members; task += gridDim.x) {
      visit(tiles, task / stints, task % stints * LENGTH);
      __syncthreads();
    }
  }
}

DEVICE void store_values(Outputs network) {
  Head::each_action(network.weights, network.features, [&](int action, int row, const auto& returns) {
    if (returns.leads) network.values(action, row) = returns.mean;
  });
}

// Reference: margin_loss in learn/dqn/losses.py.
DEVICE void imitate(const Teacher& teacher, float weight, const Tiles& tiles, Outputs online, Transitions& steps, Gradients gradients) {
  __shared__ int taught[ROWS], rival[ROWS];
  if (const int row = thread_in_block(); row < ROWS) {
    const Column values = online.values.column(row);
    const int wanted = teacher.action(tiles.observations.column(row));
    for (int action = 0; action < ACTIONS; ++action) values[action] += action == wanted ? 0 : MARGIN;
    const int best = argmax<ACTIONS>(values);
    const bool falls_short = steps.action[row] != NO_ACTION && best != wanted;
    taught[row] = falls_short ? wanted : NO_ACTION, rival[row] = falls_short ? best : NO_ACTION;
    if (falls_short) steps.loss[row] += weight * (values[best] - values[wanted]);
  }
#pragma unroll 1
  for (int side = 0; side < 2; ++side) {
    sync_workers();
    Scoring::push(online, side ? rival : taught, side ? weight : -weight, gradients, tiles.scratch);
  }
}

// By the two warps that listed the steps.
DEVICE void add_up(const Transitions& steps, Totals& totals) {
  const int row = thread_in_block() % ROWS;
  const Sums sums{&totals.rows};
  sums.add_lanes(0, steps.action[row] != NO_ACTION);
  sums.add_lanes(1, steps.loss[row], 2, steps.metric[row]);
  if (!(abs(steps.loss[row]) < Sums::MOST)) sums.add(3, 1);
}

// One member's networks, and where its gradient goes.
struct Member {
  const float *online, *target;
  Sums gradient;
};

DEVICE void learn_from(const Tiles& tiles, Transitions& steps, const Member& member, const Teacher& teacher, float imitation) {
  const Outputs online{member.online + Encoder::WEIGHTS, tiles.online, tiles.online_values};
  const Outputs target{member.target + Encoder::WEIGHTS, tiles.target, tiles.target_values};
  constexpr bool NEEDS_ONLINE_VALUES = DOUBLE_Q || IMITATES || Scoring::NEEDS_ONLINE_VALUES;
  const Gradients gradients{member.gradient + Encoder::WEIGHTS, tiles.d_online};
  each_cell<Encoder::WIDTH>([&](int i, int row) { tiles.d_online(i, row) = 0; });
#pragma unroll 1
  for (int is_online = 0; is_online < 2; ++is_online) {  // last, so that what is kept is the online network's
    const Outputs network = is_online ? online : target;
    Encoding::forward(network.weights - Encoder::WEIGHTS, tiles.observations, network.features, tiles.kept);
    sync_workers();
    if (!is_online || NEEDS_ONLINE_VALUES) store_values(network);
  }
  if constexpr (NEEDS_ONLINE_VALUES) sync_workers();
  Scoring::learn(online, target, (DOUBLE_Q ? online : target).values, steps, gradients, tiles.scratch);
  if constexpr (IMITATES) imitate(teacher, imitation, tiles, online, steps, gradients);
  sync_workers();
  Encoding::backward(member.online, member.gradient, tiles.observations, tiles.online, tiles.d_online, tiles.kept, tiles.scratch);
}

extern "C" __global__ void __launch_bounds__(LANES * WORKERS, 1)
gradient(Work work, Batch batch, EntryStats entry_stats, DqnConfig dqn_config, Round round, Weights weights, Teacher teacher, int update) {
  __shared__ Listed ahead[AHEAD];
  each_stint<STINT>(work, [&](const Tiles& tiles, int index, int first) {
    const Schedule schedule = round.schedule[index];
    if (schedule.idle) return;
    const Replay replay{batch, entry_stats, dqn_config, schedule, index, round.params_of_members[index].horizon};
    const auto drawn = [&](int sequence) { return replay.draw(update, sequence); };
    const long long offset = 1LL * index * ALL_WEIGHTS;
    const Member member{weights.online + offset, weights.target + offset, {weights.gradient + offset, tiles.workspace + GLOBAL_TILES, OWN_SUMS > 0}};
    const int lister = thread_in_block() / ROWS;
#pragma unroll 1
    for (int done = 0; done < STINT; ++done) {
      const int turn = done % AHEAD;
      if (turn == 0 && lister < AHEAD) replay.list(first + done + lister, dqn_config.sequences, dqn_config.length, drawn, ahead[lister]);
      __syncthreads();
      if (ahead[turn].is_empty()) {
        __syncthreads();  // before it is listed anew
        continue;
      }
      replay.load(ahead[turn], tiles.observations);
      learn_from(tiles, ahead[turn].steps, member, teacher, schedule.imitation);
      if (lister == turn) add_up(ahead[turn].steps, round.of(index, update, dqn_config));
    }
    if constexpr (OWN_SUMS > 0) __syncthreads(), member.gradient.pass_on_own(OWN_SUMS);
  });
}

// The kill criterion, over the first `episodes` of the round. Reference: value_spread in learn/dqn/kill_criteria.py.
extern "C" __global__ void __launch_bounds__(LANES * WORKERS, 1)
value_spread(Work work, Batch batch, EntryStats entry_stats, DqnConfig dqn_config, Round round, Weights weights, int episodes) {
  __shared__ Listed listed;
  Transitions& steps = listed.steps;
  each_stint<1>(work, [&](const Tiles& tiles, int member, int tile) {
    const Schedule schedule = round.schedule[member];
    if (schedule.idle || !schedule.measures) return;
    const SimParams& params = round.params_of_members[member];
    const Replay replay{batch, entry_stats, dqn_config, schedule, member, params.horizon};
    const auto latest = [&](int episode) { return Sequence{int(batch.entry(0, params, episode)), 0}; };
    const bool lists = thread_in_block() < ROWS;
    if (lists) replay.list(tile, episodes, params.horizon, latest, listed);
    __syncthreads();
    if (listed.is_empty()) return;
    replay.load(listed, tiles.observations);

    const float* online = weights.online + 1LL * member * ALL_WEIGHTS;
    Encoding::forward(online, tiles.observations, tiles.online, tiles.kept);
    sync_workers();
    store_values({online + Encoder::WEIGHTS, tiles.online, tiles.online_values});
    sync_workers();
    if (const int row = thread_in_block(); lists && steps.action[row] != NO_ACTION) {
      const Column values = tiles.online_values.column(row);
      float least = values[0];
      for (int action = 1; action < ACTIONS; ++action) least = fminf(least, values[action]);
      steps.metric[row] = values[argmax<ACTIONS>(values)] - least;
    }
    if (lists) add_up(steps, round.of(member, dqn_config.updates, dqn_config));
  });
}
