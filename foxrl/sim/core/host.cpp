// The simulator as a library for the CPU: loops over episodes, behind a C interface. library.py calls it.
// Every argument is a pointer, a 64-bit integer or a double.
#define FOXRL_HOST
#include "branch.h"
#include "journal.h"
#include "live.h"
#include "observation.h"
#include "probe.h"
#include "quote_adapter.h"
#include "rng.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

using Index = long long;
using Sent = SentCommands<unsigned long long, Shape>;

struct HostBatch {
  MarketData market;
  Journal journal;
  InputLayout layout;
  Shape shape;
  const SimParams* params;
  const void* on_depth;  // a fill plugin's own function, or null
  Account* accounts;
  Sweep* sweeps;       // [episodes, side, MOST_SWEEPS]
  long long* sent;     // [episodes, horizon, legs]
  LedgerLine* ledger;  // [episodes, horizon]
  long long episodes;
};

namespace {

struct PluggedQueue {
  const void* function;

  double on_depth(double ahead, int before, int after, int model) const {
    return function ? ((decltype(&Queue::on_depth))function)(ahead, before, after, model) : Queue::on_depth(ahead, before, after, model);
  }
};

using HostExchange = Exchange<PluggedQueue, Shape, JournalWriter>;

Sent sent_by(const HostBatch& batch, Index episode) {
  return {(unsigned long long*)batch.sent + episode * batch.params->horizon * batch.shape.legs, batch.shape};
}

CounterRng draws_of(const HostBatch& batch, Index episode) {
  return {batch.params->key, int(batch.params->first_episode + episode), batch.accounts[episode].step};
}

Sweep* sweeps_of(const HostBatch& batch, Index episode) { return batch.sweeps + episode * 2 * MOST_SWEEPS; }

LedgerLine play_step(const HostBatch& batch, const SimParams& params, Index episode, const Command* commands) {
  Account& account = batch.accounts[episode];
  const HostExchange exchange{batch.market, params, account, sweeps_of(batch, episode), batch.shape, {batch.on_depth}, {batch.journal}};
  Sent sent = sent_by(batch, episode);
  const Row* row = batch.market.rows + account.start + account.step;
  return Step<HostExchange, Sent>{exchange, sent, row[0], row[1]}.play(commands);
}

void advance(const HostBatch& batch, const SimParams& params, Index episode, const Command* commands, Index steps) {
  LedgerLine* const lines = batch.ledger + episode * params.horizon + batch.accounts[episode].step;
  for (Index i = 0; i < steps; ++i) lines[i] = play_step(batch, params, episode, commands + i * batch.shape.legs);
}

void copy_episode(const HostBatch& from, Index episode, const HostBatch& to, Index place) {
  const Account& account = from.accounts[episode];
  const int legs = from.shape.legs, arrived = min(account.arrived, account.step);
  memcpy(to.accounts + place, &account, sizeof account);
  memcpy(sweeps_of(to, place), sweeps_of(from, episode), 2 * MOST_SWEEPS * sizeof(Sweep));
  memcpy(sent_by(to, place).all + arrived * legs, sent_by(from, episode).all + arrived * legs, (account.step - arrived) * legs * sizeof(Command));
}

template <class Item>
void swap_items(Item* one, Item* other, Index count) {
  for (Index i = 0; i < count; ++i) {
    const Item kept = one[i];
    one[i] = other[i], other[i] = kept;
  }
}

// In lockstep, each episode's step lies far from the last one's in memory.
constexpr int AHEAD = 8;

void fetch_step(const HostBatch& batch, const SimParams& params, Index episode) {
  const Account& account = batch.accounts[episode];
  const Index line = episode * params.horizon + account.step;
  __builtin_prefetch(batch.market.rows + account.start + account.step + 1);
  __builtin_prefetch(batch.ledger + line, 1);
  __builtin_prefetch(batch.sent + line * batch.shape.legs, 1);
}

template <class Use>
void with_adapter(const HostBatch& batch, Index episode, Use use) {
  const Account& account = batch.accounts[episode];
  const Row& row = batch.market.rows[account.start + account.step];
  const int in_flight = lots_in_flight(*batch.params, account, sent_by(batch, episode));
  if (batch.shape.legs == 1) use(Adapter{*batch.params, account, row, in_flight});
  else use(QuoteAdapter{*batch.params, account, row, in_flight});
}

}  // namespace

EXPORT void open_episodes(const SimParams& params, const Index* starts, const Row* rows, const Parent* given, Index count,
                          Account* accounts) {
  for (Index i = 0; i < count; ++i) accounts[i] = open_episode(i, starts[i], rows[i], parent_for(params, i, rows[i], given[i]));
}

// Each episode also gets its step's uniform draws. It tells whether any of them has a position.
EXPORT int observe_some(const HostBatch& batch, Index first, Index count, float* observations, Index inputs, float* uniforms, Index uniform_count) {
  bool holds = false;
  for (Index episode = first; episode < first + count; ++episode, observations += inputs) {
    const Account& account = batch.accounts[episode];
    observe(batch.layout, batch.market, *batch.params, account, sent_by(batch, episode), observations);
    for (int i = 0; i < uniform_count; ++i) *uniforms++ = draws_of(batch, episode)[i];
    holds |= account.position != 0;
  }
  return holds;
}

EXPORT void observe_all(const HostBatch& batch, float* observations, Index inputs, float* uniforms, Index uniform_count,
                        float* normals, Index normal_count) {
  observe_some(batch, 0, batch.episodes, observations, inputs, uniforms, uniform_count);
  for (Index episode = 0; episode < batch.episodes; ++episode)
    for (int i = 0; i < normal_count; ++i) *normals++ = draws_of(batch, episode).normal(i);
}

EXPORT void draw_first(const HostBatch& batch, float* uniforms, Index uniform_count) {
  for (Index episode = 0; episode < batch.episodes; ++episode)
    uniforms[episode * uniform_count] = CounterRng{batch.params->key, batch.accounts[episode].episode, batch.accounts[episode].step}[0];
}

// `commands` is [episodes, steps, legs]. It does nothing, and returns 0, if an episode has fewer steps left.
EXPORT int advance_all(const HostBatch& batch, const Command* commands, Index steps) {
  const SimParams params = *batch.params;
  for (Index episode = 0; episode < batch.episodes; ++episode)
    if (batch.accounts[episode].step + steps > params.horizon) return 0;
  for (Index episode = 0; episode < batch.episodes; ++episode) {
    if (episode + AHEAD < batch.episodes) fetch_step(batch, params, episode + AHEAD);
    advance(batch, params, episode, commands + episode * steps * batch.shape.legs, steps);
  }
  return 1;
}

// One step. Parent orders that are then done leave the batch, by changing places with its last. It returns how many stay.
EXPORT int advance_open(HostBatch& batch, const Command* commands) {
  advance_all(batch, commands, 1);
  for (Index at = batch.episodes - 1; at >= 0 && batch.params->mandate.ends_when_flat; --at) {
    if (batch.accounts[at].position) continue;
    const Index last = --batch.episodes, steps = batch.accounts[at].step, horizon = batch.params->horizon;
    swap_items(batch.accounts + at, batch.accounts + last, 1);
    swap_items(sweeps_of(batch, at), sweeps_of(batch, last), 2 * MOST_SWEEPS);
    swap_items(sent_by(batch, at).all, sent_by(batch, last).all, steps * batch.shape.legs);
    swap_items(batch.ledger + at * horizon, batch.ledger + last * horizon, steps);
  }
  return batch.episodes;
}

// What a rule sees of each parent order. Both tables have a column for each, and baselines/execution.py names their rows.
EXPORT void describe_parents(const HostBatch& batch, Index* whole, double* ticks) {
  const Index count = batch.episodes;
  for (Index at = 0; at < count; ++at) {
    const Account& account = batch.accounts[at];
    const Parent& parent = account.parent;
    const Order& order = account.orders[0];
    const int here = account.start + account.step, side = account.side;
    const Row& row = batch.market.rows[here];
    const int tick = price_step_at(batch.market, *batch.params, parent, row, row.bid) * batch.params->units_a_tick;
    const int own = batch.params->mandate.price_step > 1 ? rounded_to(tick, side, touch(row, side)) : touch(row, side);
    const Index terms[] = {parent.lots, parent.child_lots, parent.steps, batch.market.row_ns[account.start], magnitude(account.position),
                           order.lots, account.orders_in_flight, volume_until(batch.market, account, here), side};
    for (unsigned i = 0; i < sizeof terms / sizeof *terms; ++i) whole[i * count + at] = terms[i];
    ticks[at] = order.lots ? double(side) * (own - order.price) / tick : 0;
    ticks[count + at] = double(side) * (touch(row, -side) - own) / tick;
  }
}

// One step. `table` is [actions, legs].
EXPORT void act_some(const HostBatch& batch, Index first, Index count, const Command* table, const int* actions) {
  const SimParams params = *batch.params;
  for (Index i = 0; i < count; ++i) advance(batch, params, first + i, table + actions[i] * batch.shape.legs, 1);
}

// A copy of each of the `sources` takes its action, and becomes an episode of `to`. Its place there goes into `targets`,
// or -1 if it has ended. It returns how many `to` then has. With a hash table of some `slots`, all -1, equal ones merge.
EXPORT int branch_all(const HostBatch& to, const HostBatch& from, const Index* sources, const Index* actions, Index count, const Command* table,
                      int* places, Index slots, Index* targets, LedgerLine* lines) {
  const SimParams params = *to.params;
  int used = 0;
  for (Index i = 0; i < count; ++i) {
    copy_episode(from, sources[i], to, used);
    lines[i] = play_step(to, params, used, table + actions[i] * to.shape.legs);
    Account& account = to.accounts[used];
    targets[i] = account.step == params.horizon || (params.mandate.ends_when_flat && !account.position) ? -1 : used;
    if (targets[i] >= 0 && slots) {
      forget_past(account, sweeps_of(to, used));
      Index slot = hash_of(account) % slots;
      while (places[slot] >= 0 && !share_future(account, sweeps_of(to, used), to.accounts[places[slot]], sweeps_of(to, places[slot])))
        slot = (slot + 1) % slots;
      targets[i] = places[slot] = places[slot] < 0 ? used : places[slot];
    }
    used += targets[i] == used;
  }
  return used;
}

EXPORT void commands_for(const HostBatch& batch, const float* points, Command* commands) {
  for (Index episode = 0; episode < batch.episodes; ++episode, points += POINT_WIDTH, commands += batch.shape.legs)
    with_adapter(batch, episode, [&](auto adapter) { adapter.commands_for(*batch.params, batch.accounts[episode].carried, points, commands); });
}

// `params` has the gate and the size under which the commands were meant.
EXPORT void points_for(const HostBatch& given, const SimParams& params, const Command* commands, const float* places, float* points) {
  const Command WAIT[MOST_LEGS] = {};
  HostBatch batch = given;
  batch.params = &params;
  for (Index episode = 0; episode < batch.episodes; ++episode, commands += batch.shape.legs, places += POINT_WIDTH, points += POINT_WIDTH) {
    const Account& account = batch.accounts[episode];
    const Row& row = batch.market.rows[account.start + account.step];
    const Command* action = passes_gate(params, account.parent, account.position, row.confidence, commands, batch.shape.legs) ? commands : WAIT;
    with_adapter(batch, episode, [&](auto adapter) { adapter.point_for(batch.market, params, account, row, action, places, points); });
  }
}

// The mid, in half ticks, at each of these times of these episodes. After an episode's close it is that of the close.
EXPORT void mids_at(const HostBatch& batch, const Index* starts, const Index* times_ns, Index count, int* mids) {
  const MarketData& market = batch.market;
  for (Index i = 0; i < count; ++i) {
    int event = market.rows[starts[i]].event, last = market.rows[starts[i] + batch.params->horizon].arrival;
    while (event < last) {
      const int middle = event + (last - event + 1) / 2;
      if (market.event_ns[middle] <= times_ns[i]) event = middle;
      else last = middle - 1;
    }
    const Top top = top_of(market, last_tradable(market, market.events[event].book));
    mids[i] = top.bid.price + top.ask.price;
  }
}

// For a limit order from each episode's first row: its price, and the depth of that price in each of the next `steps` rows.
EXPORT void track_limit_price(const HostBatch& batch, Command command, Index steps, int* prices, signed char* depths) {
  const int side = side_of(command);
  for (Index episode = 0; episode < batch.episodes; ++episode) {
    const Row* rows = batch.market.rows + batch.accounts[episode].start;
    prices[episode] = limit_price(batch.market, *batch.params, {}, rows[0], side, command);
    for (Index step = 0; step < steps; ++step) *depths++ = depth_of(batch.market, rows[step], side, prices[episode]);
  }
}

// `actions` and `instructions` are [episodes, legs].
EXPORT void preview_action(const HostBatch& batch, const Command* actions, Instruction* instructions) {
  for (Index episode = 0, at = 0; episode < batch.episodes; ++episode, at += batch.shape.legs)
    preview(batch.market, *batch.params, batch.accounts[episode], sent_by(batch, episode), actions + at, instructions + at);
}

// Each probe has the market to itself. Its entries of the journal have its place as their episode.
EXPORT void play_probes(const HostBatch& batch, const Probe* probes, const Cut* cuts) {
  for (Index at = 0; at < batch.episodes; cuts += probes[at++].cuts) {
    Account account{};
    Sweep sweeps[2 * MOST_SWEEPS] = {};
    account.episode = at;
    play(HostExchange{batch.market, *batch.params, account, sweeps, batch.shape, {batch.on_depth}, {batch.journal}}, probes[at], cuts);
  }
}

// The place and the size class of each order. Its terms are how far ahead it stands, the tick, the spread and its lots.
EXPORT void classify_orders(const Reaction& reaction, const int* terms, Index count, int* classes) {
  for (Index at = 0; at < count; ++at, terms += 4) *classes++ = place_of(terms[0], terms[1], terms[2]), *classes++ = size_class_of(reaction, terms[3]);
}

// These are for a live episode, which is a batch of one.

EXPORT int lots_to_arrive(const HostBatch& batch) { return lots_in_flight(*batch.params, *batch.accounts, sent_by(batch, 0)); }

EXPORT int lots_allowed_now(const HostBatch& batch) {
  const Account& account = *batch.accounts;
  return lots_allowed(batch.market, *batch.params, account, account.position + lots_to_arrive(batch), account.start + account.step);
}

// For the whole parent, if `own_lots` of the volume so far are ours.
EXPORT int lots_allowed_in_all(const HostBatch& batch, const Index& own_lots) {
  const Account& account = *batch.accounts;
  return lots_under_cap(*batch.params, account.parent, account.parent.lots, volume_until(batch.market, account, account.step) - own_lots);
}

// The close that was sent from the last row, after the actions that are still in flight. There are `events` by now.
EXPORT void close_on_paper(const HostBatch& batch, Index events) {
  Account& account = *batch.accounts;
  settle_arrivals(batch.market, account.arrived, account.step, events);
  const HostExchange exchange{batch.market, *batch.params, account, batch.sweeps, batch.shape, {batch.on_depth}, {batch.journal}};
  Sent sent = sent_by(batch, 0);
  const Row& last = batch.market.rows[account.step];
  Step<HostExchange, Sent>{exchange, sent, last, last}.deliver_actions(account.step + MOST_IN_FLIGHT, last.arrival);
  exchange.force_close();
}

// The first row opens the episode. A `worst_price` of ANY_PRICE leaves the parent's limit to the task.
// Without a `real` account, the last step's action is played up to the row.
EXPORT void move_to_row(const HostBatch& batch, const NextRow& next, const double* scaled, const Parent& given, const Command* action,
                        const RealAccount* real) {
  Account& account = *batch.accounts;
  add_row(batch.market, next, next.step ? account.arrived : 0);
  float* const features = const_cast<float*>(batch.market.features) + next.step * batch.layout.market;
  for (int i = 0; i < batch.layout.market; ++i) features[i] = scaled[i];
  if (!next.step) {
    Parent parent = parent_for(*batch.params, 0, batch.market.rows[0], given);
    if (parent.lots && given.worst_price != ANY_PRICE) parent.worst_price = given.worst_price;
    account = open_episode(0, 0, batch.market.rows[0], parent);
  }
  Sent sent = sent_by(batch, 0);
  if (real) adopt(batch.market, *batch.params, account, sent, PluggedQueue{batch.on_depth}, *real, next.step);
  else if (next.step) advance(batch, *batch.params, 0, action, 1);
}

// `Unpacked` of commands.py, for each.
EXPORT void unpack_commands(const Command* commands, Index count, Index* fields) {
  for (const Command* at = commands; at < commands + count; ++at) {
    const int terms[] = {kind_of(*at), side_of(*at), lots_of(*at), halves_of(*at), depth_of(*at), percent_of(*at), ticks_of(*at), is_short_of_mid(*at)};
    for (const int term : terms) *fields++ = term;
  }
}

// The adapter's prices, and the lowest urgency of each.
EXPORT void ladder(Index rungs, Command* prices, double* floors) {
  for (int rung = 0; rung < rungs; ++rung) prices[rung] = price_on_ladder(rungs, rung), floors[rung] = Adapter::floor_of(rungs, rung);
}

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

EXPORT void draw_by_time(const Index* times_ns, Index count, Index stream, Index limit, Index* draws) {
  for (Index at = 0; at < count; ++at) draws[at] = CounterRng{times_ns[at], int(stream), 0}.below(limit);
}

// Adds up rows of `gains`, [rows, actions], in this order. Gives the place after which an action's total is the
// largest, times `actions`, plus that action; of equals, the first. It cuts only where `may_cut`, and else gives -1.
EXPORT int best_cut(const double* gains, Index actions, const Index* order, const bool* may_cut, Index count, double* totals) {
  int best = -1;
  double most = 0;
  for (Index place = 0; place < count; ++place)
    for (Index action = 0; action < actions; ++action) {
      const double total = totals[action] += gains[order[place] * actions + action];
      if ((best < 0 || total > most) && may_cut[place]) best = place * actions + action, most = total;
    }
  return best;
}
