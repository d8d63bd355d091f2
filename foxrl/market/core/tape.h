// A live stream's latest events, laid out as the simulator reads them. tape.py holds the memory.
#pragma once
#include <string.h>

#include "rows.h"

constexpr int CLIP = 5;  // standard deviations: order flow has heavy tails

// sim/core/book.h says what these two are.
struct Removal { Index joined_ns; int price, lots, age; };
struct QueueNews { int removals_end, executions, unseen_lots; };

// `Events` of events.py.
struct TapeArrays {
  Event* events;
  long long* event_ns;
  Book* levels;
  Removal* removals;
  QueueNews* queue_news;
};

struct TapeCounts {
  long long first_event;  // the number in the whole stream of the first that is kept
  long long events, books, removals;
  RowCursor cursor;
};

// A record that has been read, and is not on the tape yet. Meanwhile our own orders and trades can be taken out of it.
struct LiveRecord {
  long long bits, kind;                              // of its head
  long long trade_price, trade_lots;                 // if it has a trade
  long long prices[TRADE_LEVEL], lots[TRADE_LEVEL];  // if it finishes a book
};

// What a record is added to, and the room for the record and for the row that it completes.
struct LiveTape {
  const TapeArrays* kept;
  TapeCounts* counts;
  SamplerState* state;
  Segment* open;
  LiveRecord* record;
  PackedRemoval* removal;
  SampledRow* row;
};

struct Tape {
  const TapeArrays& kept;
  TapeCounts& counts;

  void add(const Head& head, const Change* changes, const PackedRemoval& removal, Index tick_nano) const {
    counts.books = unpack(&head, changes, 0, 1, 0, 2, tick_nano, kept.events + counts.events, kept.event_ns + counts.events, kept.levels, counts.books);
    if (is_sided(head)) count_event();
    if (head.bits & F_REMOVES && counts.events) add_removal(removal, tick_nano);
    if (head.bits & F_LAST) count_event();
  }

  // The event must be a book.
  void forget_before(Index event) const {
    const Index first = event - counts.first_event, book = kept.events[first].book, removal = kept.queue_news[first].removals_end;
    counts.first_event = event, counts.events -= first, counts.books -= book, counts.removals -= removal;
    move_up(kept.events, first, counts.events), move_up(kept.event_ns, first, counts.events), move_up(kept.queue_news, first, counts.events);
    move_up(kept.levels, book, counts.books), move_up(kept.removals, removal, counts.removals);
    for (Index at = 0; at < counts.events; ++at) kept.events[at].book -= book, kept.queue_news[at].removals_end -= removal;
  }

  void count_event() const { kept.queue_news[counts.events++] = {int(counts.removals), 0, 0}; }

  // Reference: `_queue_changes` in events.py.
  void add_removal(const PackedRemoval& removal, Index tick_nano) const {
    QueueNews& last = kept.queue_news[counts.events - 1];
    const Index ticks = floor_div(removal.price, tick_nano), lots = removal.lots;
    if (removal.how == UNSEEN) last.unseen_lots = min<Index>(last.unseen_lots + max(lots, -lots), MAX_LOTS);
    if (removal.how == UNSEEN || ticks * tick_nano != removal.price || max(ticks, -ticks) >= MAX_TICKS) return;
    const Index at = removal.how == EXECUTED ? last.removals_end + last.executions++ : counts.removals;
    memmove(kept.removals + at + 1, kept.removals + at, (counts.removals++ - at) * sizeof(Removal));
    kept.removals[at] = {removal.joined_ns, int(ticks), removal.lots, removal.age};
  }

  template <class Item>
  static void move_up(Item* items, Index by, Index count) { memmove(items, items + by, count * sizeof(Item)); }
};

// An input as a network sees it, in training and live.
inline double standardised(double value, double mean, double gain) { return max<double>(min<double>((value - mean) * gain, CLIP), -CLIP); }

enum Standing { USUAL, UNUSUAL, NEWLY_UNUSUAL };

// The market's inputs at a live row. deploy/inputs.py holds the memory.
struct LiveInputs {
  const double* pool;       // every value that is known at the row
  const long long* places;  // of the inputs in it
  const double* mean;
  const double* gain;
  double* values;
  double* scaled;
  double* recent;            // a moving average of the scaled values
  unsigned char* standings;  // of those averages
  long long count;
  double unusual;  // standard deviations
};

// A new row has a `weight` in the average. It tells whether any average is newly unusual.
inline bool scale(const LiveInputs& inputs, double weight) {
  bool is_news = false;
  for (Index i = 0; i < inputs.count; ++i) {
    const double value = inputs.values[i] = inputs.pool[inputs.places[i]], mean = inputs.mean[i];
    inputs.scaled[i] = standardised(value, mean, inputs.gain[i]);
    // An input that never varied in training has no scale, so any change in it counts as the largest.
    const bool has_changed = inputs.gain[i] == 0 && fabs(value - mean) > 1e-6 * fabs(mean);
    inputs.recent[i] += weight * ((has_changed ? CLIP : inputs.scaled[i]) - inputs.recent[i]);
    // It stays unusual until it is a standard deviation back, so that one at the edge does not flicker.
    const bool was_unusual = inputs.standings[i] != USUAL, is_unusual = fabs(inputs.recent[i]) > inputs.unusual - was_unusual;
    inputs.standings[i] = !is_unusual ? USUAL : was_unusual ? UNUSUAL : NEWLY_UNUSUAL;
    is_news |= is_unusual && !was_unusual;
  }
  return is_news;
}
