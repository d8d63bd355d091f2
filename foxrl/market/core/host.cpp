// The loops over a market's records, behind a C interface. Every argument is a pointer, a 64-bit integer or a double.
#include "features.h"
#include "level_book.h"
#include "order_book.h"
#include "table.h"
#include "tape.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

constexpr int SHORTEST_RECORD = 16;

// Finds where each whole DBN record starts. `found` gets their count and their end. It returns 0 if no record can follow.
EXPORT int walk_records(const unsigned char* data, Index bytes, Index book_bytes, Index book_rtype, Index* offsets, Index* found) {
  Index count = 0, at = 0;
  bool is_sound = true;
  while (at + 2 <= bytes) {
    const Index size = 4 * data[at];
    if (size == book_bytes && data[at + 1] == book_rtype && at + size <= bytes) {
      offsets[count++] = at;
      at += book_bytes;  // a constant lets the processor read ahead
      continue;
    }
    is_sound = size >= SHORTEST_RECORD && (data[at + 1] != book_rtype || size == book_bytes);
    if (!is_sound || at + size > bytes) break;
    offsets[count++] = at;
    at += size;
  }
  found[0] = count, found[1] = at;
  return is_sound;
}

EXPORT int is_jump(Index clock_ns, Index time_ns, Index flags) { return jumps(clock_ns, time_ns, flags); }

EXPORT void pack_levels(const Mbp10* records, const Index* times, const Index* chosen, Index count, Index clock_ns, Head* heads,
                        Change* changes, PackedRemoval*, BlockSizes& sizes, Index shows_book_before_fill) {
  BlockWriter block{heads, changes, sizes, clock_ns};
  for (const Index* at = chosen; at < chosen + count; ++at) {
    Head* head = block.begin(times[*at], records[*at].flags);
    if (!head) return;
    pack_record(records[*at], shows_book_before_fill, *head, block);
  }
}

static OrderBook order_book(OrderBookState& state, RestingOrder* orders, Index places, RankedLevel* levels, Index most_depth, bool is_brought) {
  return {state, {orders, places}, {{levels, state.depths[BID]}, {levels + most_depth, state.depths[ASK]}}, is_brought};
}

// Records of more than the vendor's bytes bring their book. `done` records of the file came before these.
EXPORT void pack_orders(const char* records, const Index* times, const Index* chosen, Index count, Index clock_ns, Head* heads,
                        Change* changes, PackedRemoval* removals, BlockSizes& sizes, Index record_bytes, Index done,
                        OrderBookState& state, RestingOrder* orders, Index places, RankedLevel* levels, Index most_depth) {
  const OrderBook book = order_book(state, orders, places, levels, most_depth, record_bytes > Index(sizeof(Mbo)));
  BlockWriter block{heads, changes, sizes, clock_ns};
  for (const Index* at = chosen; at < chosen + count; ++at) {
    const Mbo& record = *reinterpret_cast<const Mbo*>(records + *at * record_bytes);
    Head* head = block.begin(times[*at], record.flags);
    if (!head) return;
    book.pack(record, done + *at + 1, *head, block, removals);
  }
}

EXPORT void rehash_orders(const RestingOrder* held, Index held_places, RestingOrder* orders, Index places) {
  for (const RestingOrder* order = held; order < held + held_places; ++order)
    if (order->lots) OrderTable{orders, places}[order->id] = *order;
}

static LevelBook level_book(LevelBookState& state, UpdatedLevel* levels, Index places, const Mbp10& blank) {
  return {state, {{levels, state.first[BID], state.stop[BID]}, {levels + places, state.first[ASK], state.stop[ASK]}}, blank};
}

// Each returns how many books it wrote.
EXPORT int update_levels(LevelBookState& state, UpdatedLevel* levels, Index places, const Mbp10& blank, Mbp10* books, const Index* ns,
                         const signed char* sides, const Index* prices, const Index* lots, const bool* is_snapshot, Index count) {
  const LevelBook book = level_book(state, levels, places, blank);
  int made = 0;
  for (Index at = 0; at < count; ++at) made += book.update(ns[at], sides[at], prices[at], lots[at], is_snapshot[at], books[made]);
  return made;
}

EXPORT int close_levels(LevelBookState& state, UpdatedLevel* levels, Index places, const Mbp10& blank, Mbp10* books) {
  return level_book(state, levels, places, blank).close(*books);
}

// `found` gets the first row with a fault, and that fault.
EXPORT void read_prices(const double* prices, const double* sizes, const bool* is_quote, Index count, Index* nano, double* amounts,
                        Index* found) {
  Index at = 0;
  CellFault fault = SOUND;
  while (at < count && !(fault = read_cells(prices[at], sizes[at], is_quote[at], nano[at], amounts[at]))) ++at;
  found[0] = at, found[1] = fault;
}

EXPORT int count_lots(const double* sizes, Index count, double lots_a_unit, Index rounding, Index* lots) {
  return to_lots(sizes, count, lots_a_unit, rounding, lots);
}

EXPORT void write_books(const Mbp10& blank, const Index* ns, const bool* is_finished, const Index* prices, const Index* lots, Index depths,
                        Index rows, Mbp10* books) {
  for (Index at = 0; at < rows; ++at) {
    books[at] = blank, books[at].flags = F_LAST * is_finished[at];
    __builtin_memcpy(books[at].rest + TS_RECV_AT, ns + at, sizeof *ns);
    write_book(prices + at, lots + at, depths, rows, books[at]);
  }
}

// At one time, trades come first. Otherwise each would shorten a queue twice.
EXPORT void merge_trades(const Mbp10* books, const Index* book_ns, Index book_count, const Mbp10& blank, const Index* ns, const Index* prices,
                         const Index* lots, const signed char* sides, Index count, Mbp10* records) {
  for (Index book = 0, at = 0; book < book_count || at < count; ++records) {
    if (at == count || (book < book_count && book_ns[book] < ns[at])) {
      *records = books[book++];
      continue;
    }
    *records = blank, records->action = 'T', records->side = sides[at] > 0 ? 'B' : sides[at] < 0 ? 'A' : 'N';
    records->price = prices[at], records->size = min<Index>(lots[at], MAX_LOTS);
    __builtin_memcpy(records->rest + TS_RECV_AT, ns + at++, sizeof *ns);
  }
}

EXPORT void block_stats(const Head* heads, const Change* changes, Index first, Index stop, BlockStats& stats) {
  stats = stats_of(heads, changes, first, stop);
}

EXPORT int unpack_events(const Head* heads, const Change* changes, Index first, Index stop, Index skip, Index count, Index tick_nano,
                         Event* events, Index* event_ns, Book* books, Index book_count) {
  return unpack(heads, changes, first, stop, skip, count, tick_nano, events, event_ns, books, book_count);
}

// `segments` begins with the open one. `made` gets the counts of new rows and of new segments.
EXPORT void sample_rows(SamplerState& state, Segment* segments, SampledRow* rows, const Head* heads, const Change* changes, Index first,
                        Index stop, Index* made) {
  Sampler sampler(state, segments, rows);
  sampler.read(heads, changes, first, stop);
  made[0] = sampler.row - rows, made[1] = sampler.segment - segments;
}

EXPORT int sample_clock(SamplerState& state, Segment* segment, SampledRow* rows, Index until_ns) {
  Sampler sampler(state, segment, rows);
  sampler.pass_time(until_ns);
  return sampler.row - rows;
}

EXPORT void discounted_sums(double* values, Index count, double discount) {
  for (Index i = 1; i < count; ++i) values[i] += discount * values[i - 1];
}

EXPORT void describe_rows(const Event* events, const Book* books, Index first_event, RowCursor& cursor, const SampledRow* rows, Index count,
                          const FeatureRows& described) {
  describe(events, books, first_event, cursor, rows, count, described);
}

// `values` is [rows, columns].
EXPORT void compute_feature(Index kind, const FeatureRows& rows, Index count, double* memory, double* values) {
  for (Index at = 0; at < count; ++at) values = FeatureRow(rows, at, memory, values).compute(FeatureKind(kind));
}

// For a live row. Each job is a kind, and the addresses of its memory and its values.
EXPORT void compute_features(const Index (*jobs)[3], Index count, const FeatureRows& rows) {
  for (Index i = 0; i < count; ++i) compute_feature(jobs[i][0], rows, 1, (double*)jobs[i][1], (double*)jobs[i][2]);
}

// Each starts again from zero at a first row.
EXPORT void moving_average(double* values, const bool* is_first, Index count, double decay) {
  double latest = 0;
  for (Index at = 0; at < count; ++at) values[at] = latest = decay * latest * !is_first[at] + (1 - decay) * values[at];
}

// From [inputs, rows] to [rows, inputs].
EXPORT void scale_columns(const double* columns, Index inputs, Index rows, const double* mean, const double* gain, float* table) {
  for (Index i = 0; i < inputs; ++i)
    for (Index row = 0; row < rows; ++row) table[row * inputs + i] = standardised(*columns++, mean[i], gain[i]);
}

// The rest are for a live stream.

// A record is a block of its own, whose head `pack` fills in.
template <class Pack>
static void read_record(const LiveTape& live, Index time_ns, Pack pack) {
  Head head{time_ns, 0, QUOTE, 0};
  Change changes[TRADE_LEVEL + 1];
  BlockSizes sizes{1, 0, 0};
  BlockWriter block{&head, changes, sizes, time_ns};
  pack(head, block);
  LiveRecord& record = *live.record;
  record.bits = head.bits, record.kind = head.kind;
  for (const Change* change = changes; change < changes + head.changes; ++change) {
    if (change->level == TRADE_LEVEL) record.trade_price = change->price, record.trade_lots = change->lots;
    else record.prices[change->level] = change->price, record.lots[change->level] = change->lots;
  }
}

EXPORT void read_levels(const LiveTape& live, const Index& time_ns, Index shows_book_before_fill, const Mbp10& record) {
  read_record(live, time_ns, [&](Head& head, BlockWriter& block) { pack_record(record, shows_book_before_fill, head, block); });
}

EXPORT void read_order(const LiveTape& live, const Index& time_ns, OrderBookState& state, RestingOrder* orders, Index places,
                       RankedLevel* levels, Index most_depth, const Mbo& record) {
  const OrderBook book = order_book(state, orders, places, levels, most_depth, false);
  read_record(live, time_ns, [&](Head& head, BlockWriter& block) { book.pack(record, 1, head, block, live.removal); });
}

// The record that was read last. It returns how many rows that makes, which is one at most.
EXPORT int add_to_tape(const LiveTape& live, const Index& time_ns) {
  const LiveRecord& record = *live.record;
  Head head{time_ns, (unsigned char)record.bits, (signed char)record.kind, 0};
  Change changes[TRADE_LEVEL + 1];
  if (head.kind != QUOTE) changes[head.changes++] = {record.trade_price, unsigned(record.trade_lots), TRADE_LEVEL};
  for (unsigned char level = 0; level < TRADE_LEVEL && head.bits & F_LAST; ++level)
    changes[head.changes++] = {record.prices[level], unsigned(record.lots[level]), level};
  Tape{*live.kept, *live.counts}.add(head, changes, *live.removal, live.state->tick_nano);
  Segment segments[2] = {*live.open};
  Sampler sampler(*live.state, segments, live.row);
  sampler.read(&head, changes, 0, 1);
  *live.open = *sampler.segment;
  return sampler.row - live.row;
}

EXPORT void describe_on_tape(const TapeArrays& kept, TapeCounts& counts, const SampledRow* row, const FeatureRows& described) {
  describe(kept.events, kept.levels, counts.first_event, counts.cursor, row, 1, described);
}

EXPORT void forget_before(const TapeArrays& kept, TapeCounts& counts, Index event) { Tape{kept, counts}.forget_before(event); }

EXPORT int scale_inputs(const LiveInputs& inputs, double weight) { return scale(inputs, weight); }
