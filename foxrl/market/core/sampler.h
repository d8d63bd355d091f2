// Makes decision rows from a block's records. It sees each record once, in order. sampling.py holds its state.
#pragma once
#include <math.h>

#include "records.h"

constexpr int WINDOW_ROWS = 5;
constexpr int NO_CAUSE = -1;
constexpr long long NEVER = -0x4000000000000000;
constexpr long long HALT_NS = NANO;      // books that stay untradable for longer are a halt
constexpr double MAX_TAU_S = 60;         // uncapped, the time since a trade would tell the network where it is in the file
constexpr double SHORTEST_ROW_S = 1e-6;  // rows can share a timestamp

// Why a segment begins.
enum Cause {
  START,
  GAP,
  HALT,
  ROLL,
  CLOSED,       // by the hours, or by the exchange's status
  NEW_SESSION,  // of bars: another day or label
  CLEAR,        // a book of orders was emptied, or flagged as bad
};

struct SampledRow {
  long long ns, event, segment;
  int touch[2][2];  // [side][price or size]
  double spread_bps, spread_ticks, l1_imbalance, ofi_sum_5, mid_drift_5, log_tau, log_event_rate;
};

// Tradable books that follow one another. No feature reaches beyond its segment.
struct Segment { long long books, last_event, first_ns, last_ns, cause; };

struct BookCounts {
  long long tradable, crossed, locked, one_sided, flagged_bad, beyond_limit;  // finished books, by what they are fit for
  long long one_tick;                    // tradable ones that show a step of one tick
  long long at_far_quote, at_own_quote;  // trades at the quote that their aggressor would take, or at the other
};

struct SamplerState {
  long long tick_nano, books_a_row, interval_ns, max_gap_ns;  // one of the middle two is zero
  BookCounts counts;
  long long event, segment, due, flow, books_in_row, rows;
  long long trade_ns, row_ns, next_row_ns, untradable_ns;
  long long price[2], lots[2];  // at the touch of the last tradable book
  // Of the last rows, as a ring. A segment's first book stands in for the rows before it.
  double mids[WINDOW_ROWS];
  long long flows[WINDOW_ROWS];
};

class Sampler {
 public:
  SamplerState& state;
  Segment* segment;  // the open one
  SampledRow* row;   // the next

  Sampler(SamplerState& state, Segment* segment, SampledRow* row) : state(state), segment(segment), row(row) {}

  // The records before `first` only bring the book up to date.
  void read(const Head* heads, const Change* changes, Index first, Index stop) {
    for (const Head* head = heads; head < heads + stop; changes += head++->changes) {
      for (int i = 0; i < head->changes; ++i) apply(changes[i]);
      if (head < heads + first) continue;
      if (state.interval_ns && state.next_row_ns < head->ns) pass_time(head->ns);
      if (head->bits & F_CLEARED && state.due != START) state.due = CLEAR;
      if (head->kind != QUOTE) on_trade(*head, changes->price);
      if (head->bits & F_LAST) on_book(*head);
    }
  }

  // Makes the clock's rows before that time. Breaks have none.
  void pass_time(Index until_ns) {
    if (state.due == NO_CAUSE && state.untradable_ns == NEVER)
      for (Index ns = state.next_row_ns; ns < min(until_ns, segment->last_ns + state.max_gap_ns + 1); ns += state.interval_ns) write_row(ns);
    state.next_row_ns = max(state.next_row_ns, -floor_div(-until_ns, state.interval_ns) * state.interval_ns);
  }

 private:
  Quote touch[2] = {};
  Index second_bid = 0;
  bool is_beyond_limit[2] = {};

  void apply(const Change& change) {
    if (change.level == 1) second_bid = change.price;
    if (change.level != BID * DEPTH && change.level != ASK * DEPTH) return;
    const int side = change.level / DEPTH;
    touch[side] = in_ticks(change, state.tick_nano);
    is_beyond_limit[side] = change.lots && !touch[side].lots;
  }

  void on_trade(const Head& head, Index price) {
    state.trade_ns = head.ns;
    state.event += is_sided(head);
    if (!is_sided(head) || state.due != NO_CAUSE) return;
    const Index ticks = floor_div(price, state.tick_nano), own = head.kind == BUY ? BID : ASK;
    state.counts.at_own_quote += ticks == state.price[own];
    state.counts.at_far_quote += ticks == state.price[1 - own];
  }

  void on_book(const Head& head) {
    ++state.event;
    const Index spread = touch[ASK].price - touch[BID].price;
    const bool is_two_sided = touch[BID].lots && touch[ASK].lots;
    if (!is_two_sided || spread <= 0) return count_untradable(head, is_two_sided, spread);
    ++state.counts.tradable;
    state.counts.one_tick += spread == 1 || second_bid == (touch[BID].price - 1) * state.tick_nano;

    if (const Index cause = cause_at(head.ns); cause != NO_CAUSE) begin_segment(head.ns, cause);
    else if (!(head.bits & F_SNAPSHOT)) state.flow += growth(BID, 1) - growth(ASK, -1);
    ++segment->books;
    segment->last_event = state.event - 1, segment->last_ns = head.ns;
    state.due = NO_CAUSE, state.untradable_ns = NEVER;
    for (int side = BID; side <= ASK; ++side) state.price[side] = touch[side].price, state.lots[side] = touch[side].lots;
    if (++state.books_in_row == state.books_a_row && state.books_a_row) write_row(head.ns);
  }

  void count_untradable(const Head& head, bool is_two_sided, Index spread) {
    BookCounts& counts = state.counts;
    if (head.bits & F_MAYBE_BAD_BOOK) ++counts.flagged_bad;
    else if (is_beyond_limit[BID] || is_beyond_limit[ASK]) ++counts.beyond_limit;
    else if (!is_two_sided) ++counts.one_sided;
    else ++(spread ? counts.crossed : counts.locked);
    if (state.untradable_ns == NEVER) state.untradable_ns = head.ns;
  }

  Index cause_at(Index ns) const {
    if (state.due != NO_CAUSE) return state.due;
    if (state.untradable_ns != NEVER && ns - state.untradable_ns > HALT_NS) return HALT;
    return ns - segment->last_ns > state.max_gap_ns ? GAP : NO_CAUSE;
  }

  void begin_segment(Index ns, Index cause) {
    *++segment = {0, 0, ns, ns, cause};
    ++state.segment;
    state.flow = 0, state.books_in_row = -1, state.row_ns = ns;
    for (int i = 0; i < WINDOW_ROWS; ++i) state.mids[i] = (touch[BID].price + touch[ASK].price) / 2., state.flows[i] = 0;
  }

  // One side's term of the order-flow imbalance of Cont, Kukanov and Stoikov (2014).
  Index growth(int side, int direction) const {
    const Index improvement = direction * (touch[side].price - state.price[side]);
    return (improvement >= 0) * touch[side].lots - (improvement <= 0) * state.lots[side];
  }

  void write_row(Index ns) {
    const int oldest = state.rows++ % WINDOW_ROWS;
    const double mid = (state.price[BID] + state.price[ASK]) / 2., earlier_mid = state.mids[oldest];
    row->ns = ns, row->event = segment->last_event, row->segment = state.segment;
    for (int side = BID; side <= ASK; ++side) row->touch[side][0] = state.price[side], row->touch[side][1] = state.lots[side];
    row->spread_ticks = state.price[ASK] - state.price[BID];
    // A ratio of prices means nothing unless both are positive, and those of spreads need not be.
    row->spread_bps = mid > 0 ? 1e4 * row->spread_ticks / mid : 0;
    row->mid_drift_5 = mid > 0 && earlier_mid > 0 ? 1e4 * log(mid / earlier_mid) : 0;
    row->l1_imbalance = double(state.lots[BID]) / (state.lots[BID] + state.lots[ASK]);
    row->ofi_sum_5 = state.flow - state.flows[oldest];
    row->log_tau = log1p(min(double(ns - state.trade_ns) / NANO, MAX_TAU_S));
    row->log_event_rate = log1p(state.books_in_row / max(double(ns - state.row_ns) / NANO, SHORTEST_ROW_S));
    state.mids[oldest] = mid, state.flows[oldest] = state.flow;
    state.books_in_row = 0, state.row_ns = ns, ++row;
  }
};
