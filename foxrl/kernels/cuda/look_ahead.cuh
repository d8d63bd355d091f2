// The market is replayed, so what a step will read is known before its action is. Fetching it while the network
// works takes the memory's latency out of the step. Nothing here changes a result.
#pragma once
#include "book.cuh"

// `rests` says that an order may be working, which reads every book on the way.
template <int MARKET_INPUTS>
DEVICE void look_ahead(const Tape& tape, int row, int last_row, bool rests) {
  constexpr int SECTOR = 8;  // floats
  const auto on = [&](int rows) { return min(row + rows, last_row); };
  if (row % 4 == 0 || FOXRL_LOOK == 2) {
    fetch_to_l1(tape.row_event + on(SECTOR));
    fetch_to_l1(tape.row_arrival + on(SECTOR));
    fetch_to_l1(tape.confidence + on(SECTOR));
  }
  for (int i = 0; i < MARKET_INPUTS; i += SECTOR) fetch_to_l1(tape.features + 1LL * on(2) * MARKET_INPUTS + i);

  const int now = tape.row_event[row], next = tape.row_event[on(1)], after = tape.row_event[on(2)];
  const int arrival = tape.row_arrival[row], farthest = tape.row_event[on(3)];
  const int book = tape.events[now].book, next_book = tape.events[next].book, book_after = tape.events[after].book;
  const auto touches = [&](int own, auto fetch) {
    fetch(tape.levels + 2LL * own * DEPTH);
    fetch(tape.levels + (2LL * own + 1) * DEPTH);
  };
  const auto soon = [](const void* address) { fetch_to_l1(address); };
  const auto later = [](const void* address) { fetch_to_l2(address); };
  for (int own = rests ? book + 1 : next_book; own <= next_book; ++own) touches(own, soon);
  if (!rests && arrival != now) touches(tape.events[arrival].book, soon);
  for (int own = rests ? next_book + 1 : book_after; own <= book_after; ++own) touches(own, later);
  for (int event = farthest; event > after; event -= rests ? 2 : farthest) fetch_to_l1(tape.events + event);
}
