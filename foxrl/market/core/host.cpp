// The loops over a market's records, behind a C interface. Every argument is a pointer, a 64-bit integer or a double.
#include "order_book.h"
#include "sampler.h"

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

// Records of more than the vendor's bytes bring their book. `done` records of the file came before these.
EXPORT void pack_orders(const char* records, const Index* times, const Index* chosen, Index count, Index clock_ns, Head* heads,
                        Change* changes, PackedRemoval* removals, BlockSizes& sizes, Index record_bytes, Index done,
                        OrderBookState& state, RestingOrder* orders, Index places, RankedLevel* levels, Index most_depth) {
  const OrderBook book{state, {orders, places}, {{levels, state.depths[BID]}, {levels + most_depth, state.depths[ASK]}}, record_bytes > Index(sizeof(Mbo))};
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

// `averages` is [rows, count]. Each starts again from zero at a first row.
EXPORT void moving_averages(const double* values, const bool* is_first, Index rows, const double* decays, double* latest, Index count,
                            double* averages) {
  for (Index row = 0; row < rows; ++row)
    for (Index i = 0; i < count; ++i) *averages++ = latest[i] = decays[i] * latest[i] * !is_first[row] + (1 - decays[i]) * values[row];
}
