// One update's gradient: sample, encode with both networks, target, loss and backward.
// Reference: Learner.update in learn/dqn/learner.py, up to the optimiser. A block takes a stint of one member's tiles.
// Composed with: Encoder, Head, INPUTS, ACTIONS, CONTEXT, ALL_WEIGHTS, DOUBLE_Q, IMITATES, STINT and SHARED_BYTES.
#include "replay.cuh"

using Encoding = Learning<Encoder>;
using Scoring = Learning<Head>;

constexpr float MARGIN = 0.05f;
constexpr int SCRATCH = Encoding::SCRATCH > Scoring::SCRATCH ? Encoding::SCRATCH : Scoring::SCRATCH;

// What does not fit in shared memory lies in a workspace in global memory. These are floats.
constexpr int BUDGET = SHARED_BYTES / sizeof(float);
constexpr int MAIN_FLOATS = (INPUTS + 3 * Encoder::WIDTH + 2 * ACTIONS) * TILE_STRIDE;
constexpr int KEPT_FLOATS = Encoding::KEPT * TILE_STRIDE, SCRATCH_FLOATS = SCRATCH * TILE_STRIDE;
constexpr int SHARED_MAIN = MAIN_FLOATS <= BUDGET ? MAIN_FLOATS : 0;
constexpr int SHARED_KEPT = SHARED_MAIN + KEPT_FLOATS <= BUDGET ? KEPT_FLOATS : 0;
constexpr int SHARED_SCRATCH = SHARED_MAIN + SHARED_KEPT + SCRATCH_FLOATS <= BUDGET ? SCRATCH_FLOATS : 0;
constexpr int SHARED_TILES = SHARED_MAIN + SHARED_KEPT + SHARED_SCRATCH;
constexpr int WORKSPACE = MAIN_FLOATS + KEPT_FLOATS + SCRATCH_FLOATS - SHARED_TILES;
// The low words of the gradient's sums, for which there is no other place.
constexpr int HEAD_LOW = STINT > 1 && SHARED_TILES + Head::WEIGHTS <= BUDGET ? Head::WEIGHTS : 0;
constexpr int ENCODER_LOW = STINT > 1 && SHARED_TILES + HEAD_LOW + Encoder::WEIGHTS <= BUDGET ? Encoder::WEIGHTS : 0;
constexpr int SHARED = SHARED_TILES + HEAD_LOW + ENCODER_LOW;

struct Tiles {
  float *shared, *workspace;
  Tile observations{SHARED_MAIN ? shared : workspace}, online = observations + INPUTS, target = online + Encoder::WIDTH;
  Tile d_online = target + Encoder::WIDTH, online_values = d_online + Encoder::WIDTH, target_values = online_values + ACTIONS;
  Tile kept{SHARED_KEPT ? shared + SHARED_MAIN : workspace + MAIN_FLOATS - SHARED_MAIN};
  Tile scratch{SHARED_SCRATCH ? shared + SHARED_TILES - SCRATCH_FLOATS : workspace + WORKSPACE - SCRATCH_FLOATS};
};

// Tells the host what to allocate for a block: floats of shared memory, and of workspace.
extern "C" __global__ void learner_needs(int* needs) {
  needs[0] = SHARED;
  needs[1] = WORKSPACE;
}

struct Work {
  float* workspace;
  long long tiles, members;
};

// `visit(tiles, member, first tile)` for each stint of LENGTH tiles. With a workspace, a few blocks take all the work
// by turns, so that it stays in the cache.
template <int LENGTH, class Visit>
DEVICE void each_stint(Work work, Visit visit) {
  const Tiles tiles{dynamic_shared(), work.workspace + 1LL * blockIdx.x * WORKSPACE};
  if constexpr (WORKSPACE == 0) {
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

// Reference: taught_actions in learn/imitation.py.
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

DEVICE void add_up(const Transitions& steps, Totals& totals) {
  if (const int row = thread_in_block(); row < ROWS) {
    const Sums sums{&totals.rows};
    sums.add_lanes(0, steps.action[row] != NO_ACTION);
    sums.add_lanes(1, steps.loss[row]);
    sums.add_lanes(2, steps.metric[row]);
    if (!(abs(steps.loss[row]) < Sums::MOST)) sums.add(3, 1);
  }
}

// One member's networks, and where its gradient goes.
struct Member {
  const float *online, *target;
  Sums encoder, head;
};

DEVICE void learn_from(const Tiles& tiles, Transitions& steps, const Member& member, const Teacher& teacher, float imitation, Totals& totals) {
  const Outputs online{member.online + Encoder::WEIGHTS, tiles.online, tiles.online_values};
  const Outputs target{member.target + Encoder::WEIGHTS, tiles.target, tiles.target_values};
  const Gradients gradients{member.head, tiles.d_online};
  each_cell<Encoder::WIDTH>([&](int i, int row) { tiles.d_online(i, row) = 0; });
#pragma unroll 1
  for (int is_online = 0; is_online < 2; ++is_online) {  // last, so that what is kept is the online network's
    const Outputs network = is_online ? online : target;
    Encoding::forward(network.weights - Encoder::WEIGHTS, tiles.observations, network.features, tiles.kept);
    sync_workers();
    if (!is_online || DOUBLE_Q || IMITATES || Scoring::NEEDS_ONLINE_VALUES) store_values(network);
  }
  sync_workers();
  Scoring::learn(online, target, (DOUBLE_Q ? online : target).values, steps, gradients, tiles.scratch);
  if constexpr (IMITATES) imitate(teacher, imitation, tiles, online, steps, gradients);
  sync_workers();
  add_up(steps, totals);
  Encoding::backward(member.online, member.encoder, tiles.observations, tiles.online, tiles.d_online, tiles.kept, tiles.scratch);
}

extern "C" __global__ void __launch_bounds__(LANES * WORKERS, 1)
gradient(Work work, Batch batch, SlotStats slot_stats, DqnConfig dqn_config, Round round, Weights weights, Teacher teacher, int update) {
  __shared__ Transitions steps;
  each_stint<STINT>(work, [&](const Tiles& tiles, int index, int first) {
    const Schedule schedule = round.schedule[index];
    if (schedule.idle) return;
    const Replay replay{batch, slot_stats, dqn_config, schedule, index, round.params_of_members[index].horizon};
    const auto drawn = [&](int sequence) { return replay.draw(update, sequence); };
    const long long offset = 1LL * index * ALL_WEIGHTS;
    unsigned* const low = reinterpret_cast<unsigned*>(tiles.shared + SHARED_TILES);
    const Member member{weights.online + offset, weights.target + offset, {weights.gradient + offset, low + HEAD_LOW, ENCODER_LOW > 0},
                        {weights.gradient + offset + Encoder::WEIGHTS, low, HEAD_LOW > 0}};
    member.encoder.clear_low(Encoder::WEIGHTS), member.head.clear_low(Head::WEIGHTS);
#pragma unroll 1
    for (int tile = first; tile < first + STINT; ++tile) {
      if (replay.load(tile, dqn_config.sequences, dqn_config.length, drawn, steps, tiles.observations))
        learn_from(tiles, steps, member, teacher, schedule.imitation, round.of(index, update, dqn_config));
      if constexpr (STINT > 1) __syncthreads();
    }
    member.encoder.pass_on_low(Encoder::WEIGHTS), member.head.pass_on_low(Head::WEIGHTS);
  });
}

// The kill criterion, over the first `episodes` of the round. Reference: value_spread in learn/dqn/kill_criteria.py.
extern "C" __global__ void __launch_bounds__(LANES * WORKERS, 1)
value_spread(Work work, Batch batch, SlotStats slot_stats, DqnConfig dqn_config, Round round, Weights weights, int episodes) {
  __shared__ Transitions steps;
  each_stint<1>(work, [&](const Tiles& tiles, int member, int tile) {
    const Schedule schedule = round.schedule[member];
    if (schedule.idle || !schedule.measures) return;
    const SimParams& params = round.params_of_members[member];
    const Replay replay{batch, slot_stats, dqn_config, schedule, member, params.horizon};
    const auto latest = [&](int episode) { return Sequence{int(batch.slot(0, params, episode)), 0}; };
    if (!replay.load(tile, episodes, params.horizon, latest, steps, tiles.observations)) return;

    const float* online = weights.online + 1LL * member * ALL_WEIGHTS;
    Encoding::forward(online, tiles.observations, tiles.online, tiles.kept);
    sync_workers();
    store_values({online + Encoder::WEIGHTS, tiles.online, tiles.online_values});
    sync_workers();
    if (const int row = thread_in_block(); row < ROWS && steps.action[row] != NO_ACTION) {
      const Column values = tiles.online_values.column(row);
      float least = values[0];
      for (int action = 1; action < ACTIONS; ++action) least = fminf(least, values[action]);
      steps.metric[row] = values[argmax<ACTIONS>(values)] - least;
    }
    add_up(steps, round.of(member, dqn_config.updates, dqn_config));
  });
}
