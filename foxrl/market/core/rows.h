// Gives decision rows their books and trades, as features take them.
#pragma once
#include "blocks.h"
#include "sampler.h"

// `Rows` of contracts/features.py.
struct FeatureRows {
  long long* time_ns;
  unsigned char* is_first;
  double* prices;  // [rows, side, depth]
  double* sizes;
  double* bought;
  double* sold;
  double* turnover;
  const double* spread_ticks;
  const double* l1_imbalance;
};

// The event and the segment are those of the row before.
struct RowCursor { long long event, segment, units_a_tick; };

// `events` begin with that of the number `first_event`, which is no later than the cursor's.
inline void describe(const Event* events, const Book* books, Index first_event, RowCursor& cursor, const SampledRow* rows, Index count,
                     const FeatureRows& described) {
  for (Index at = 0; at < count; ++at) {
    const SampledRow& row = rows[at];
    const bool is_first = row.segment != cursor.segment;
    Index bought = 0, sold = 0, half_ticks = 0;
    for (Index number = cursor.event + 1; number <= row.event && !is_first; ++number) {
      const Event& event = events[number - first_event];
      const Index lots = event.trade_lots;
      bought += max<Index>(lots, 0), sold += max<Index>(-lots, 0), half_ticks += max(lots, -lots) * event.trade_half_ticks;
    }
    described.time_ns[at] = row.ns, described.is_first[at] = is_first;
    described.bought[at] = bought, described.sold[at] = sold, described.turnover[at] = half_ticks / (2. * cursor.units_a_tick);
    const Book& book = books[events[row.event - first_event].book];
    for (int level = 0; level < TRADE_LEVEL; ++level) {
      described.prices[at * TRADE_LEVEL + level] = book.levels[level].price / double(cursor.units_a_tick);
      described.sizes[at * TRADE_LEVEL + level] = book.levels[level].lots;
    }
    cursor.event = row.event, cursor.segment = row.segment;
  }
}
