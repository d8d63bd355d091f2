// The simulator as a library for the CPU: loops over episodes, behind a C interface. library.py calls it.
// Every argument is a pointer, a 64-bit integer or a double.
#define FOXRL_HOST
#include "adapter.h"
#include "journal.h"
#include "live.h"
#include "observation.h"
#include "queue.h"
#include "rng.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

using Index = long long;
using Sent = SentOrders<int>;

struct HostBatch {
  MarketData market;
  Journal journal;
  InputLayout layout;
  const SimParams* params;
  const void* on_depth;  // a fill plugin's own function, or null
  Account* accounts;
  int* sent;       // [episodes, horizon]
  float* rewards;  // [episodes, horizon]
  long long episodes;
};

namespace {

struct PluggedQueue {
  const void* function;

  double on_depth(double ahead, int before, int after, int model) const {
    return function ? ((decltype(&Queue::on_depth))function)(ahead, before, after, model) : Queue::on_depth(ahead, before, after, model);
  }
};

using HostExchange = Exchange<PluggedQueue, true, Journal>;

Sent sent_by(const HostBatch& batch, Index episode) { return {batch.sent + episode * batch.params->horizon}; }

Adapter adapter_of(const HostBatch& batch, Index episode) {
  const Account& account = batch.accounts[episode];
  return {*batch.params, account, lots_in_flight(*batch.params, account, sent_by(batch, episode))};
}

}  // namespace

EXPORT void open_episodes(const SimParams& params, const Index* starts, const Row* rows, const Index* sides, Index count,
                          Account* accounts) {
  for (Index i = 0; i < count; ++i) accounts[i] = open_episode(params, i, starts[i], rows[i], sides[i]);
}

// Each episode also gets its step's uniform draws, and its normal ones.
EXPORT void observe_all(const HostBatch& batch, float* observations, Index inputs, float* uniforms, Index uniform_count,
                        float* normals, Index normal_count) {
  const SimParams& params = *batch.params;
  for (Index episode = 0; episode < batch.episodes; ++episode) {
    const Account& account = batch.accounts[episode];
    observe(batch.layout, batch.market, params, account, sent_by(batch, episode), observations + episode * inputs);
    const CounterRng draws{params.key, int(params.first_episode + episode), account.step};
    for (int i = 0; i < uniform_count; ++i) *uniforms++ = draws[i];
    for (int i = 0; i < normal_count; ++i) *normals++ = draws.normal(i);
  }
}

// `orders` is [episodes, steps]. It does nothing, and returns 0, if an episode has fewer steps left.
EXPORT int advance_all(const HostBatch& batch, const int* orders, Index steps) {
  const SimParams params = *batch.params;
  for (Index episode = 0; episode < batch.episodes; ++episode)
    if (batch.accounts[episode].step + steps > params.horizon) return 0;
  for (Index episode = 0; episode < batch.episodes; ++episode) {
    Account& account = batch.accounts[episode];
    const HostExchange exchange{batch.market, params, account, {batch.on_depth}, batch.journal};
    Sent sent = sent_by(batch, episode);
    for (Index i = 0; i < steps; ++i) {
      const Row* row = batch.market.rows + account.start + account.step;
      float& reward = batch.rewards[episode * params.horizon + account.step];
      reward = Step<HostExchange, Sent>{exchange, sent, row[0], row[1]}.finish(*orders++);
    }
  }
  return 1;
}

EXPORT void orders_for(const HostBatch& batch, const float* points, int* orders) {
  for (Index episode = 0; episode < batch.episodes; ++episode, points += POINT_WIDTH)
    orders[episode] = adapter_of(batch, episode).order_for(*batch.params, batch.accounts[episode].carried, points[0], points[1]);
}

// `params` has the gate and the size under which the orders were meant.
EXPORT void points_for(const HostBatch& given, const SimParams& params, const int* orders, const float* places, float* points) {
  HostBatch batch = given;
  batch.params = &params;
  for (Index episode = 0; episode < batch.episodes; ++episode) {
    const Account& account = batch.accounts[episode];
    const int order = gate(params, account.position, batch.market.rows[account.start + account.step].confidence, orders[episode]);
    adapter_of(batch, episode).point_for(params, account.carried, order, places + POINT_WIDTH * episode, points + POINT_WIDTH * episode);
  }
}

// For a limit order from each episode's first row: its price, and the depth of that price in each of the next `steps` rows.
EXPORT void track_limit_price(const HostBatch& batch, Index order, Index steps, int* prices, signed char* depths) {
  const int side = order_side(order);
  for (Index episode = 0; episode < batch.episodes; ++episode) {
    const Row* rows = batch.market.rows + batch.accounts[episode].start;
    prices[episode] = limit_price(batch.market, rows[0], side, order_depth(order));
    for (Index step = 0; step < steps; ++step) *depths++ = depth_of(batch.market, rows[step], side, prices[episode]);
  }
}

// These three are for a live episode, which is a batch of one.

EXPORT void preview_order(const HostBatch& batch, Index order, Instruction& instruction) {
  instruction = preview(batch.market, *batch.params, *batch.accounts, sent_by(batch, 0), order);
}

EXPORT int lots_to_arrive(const HostBatch& batch) { return lots_in_flight(*batch.params, *batch.accounts, sent_by(batch, 0)); }

EXPORT void adopt_account(const HostBatch& batch, const RealAccount& real, Index step) {
  Sent sent = sent_by(batch, 0);
  adopt(batch.market, *batch.accounts, sent, real, step);
}

EXPORT int side_of_order(Index order) { return order_side(order); }
EXPORT int is_limit_order(Index order) { return order_depth(order) != AT_MARKET; }
EXPORT int lots_an_order(const SimParams& params, double attenuation) { return attenuated_lots(params, attenuation); }

// [count, width]
EXPORT void draw_floats(Index key, const Index* episodes, Index count, Index step, Index width, Index are_normal, float* draws) {
  for (Index at = 0; at < count; ++at)
    for (int i = 0; i < width; ++i) *draws++ = CounterRng{key, int(episodes[at]), int(step)}.draw(i, are_normal);
}

// [steps, episodes]
EXPORT void draw_below(Index key, Index limit, Index steps, Index episodes, Index* draws) {
  for (int step = 0; step < steps; ++step)
    for (Index episode = 0; episode < episodes; ++episode) *draws++ = CounterRng{key, int(episode), step}.below(limit);
}
