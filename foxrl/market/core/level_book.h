// Rebuilds one book from the new sizes of its price levels. level_book.py owns the memory, and makes room beforehand.
// The reference is `PlainBook` in tests/market/test_level_book.py.
#pragma once
#include "records.h"

// `rank` is the price times the side, so that the best level comes last. `ns` is the time of its latest update.
struct UpdatedLevel { long long rank, lots, ns; };

struct LevelBookState {
  long long first[2], stop[2];  // each side's levels lie between free places
  long long known_from[2];      // the rank below which orders may rest that no row has shown
  long long shown[2][DEPTH][2];
  long long now_ns, is_changed, in_snapshot, awaits_snapshot, most_levels, depth;
  long long skipped, repairs, beyond_snapshot;
};

constexpr Index ALL_KNOWN = -UNDEFINED_PRICE;
constexpr int TS_EVENT_AT = 8, TS_RECV_AT = 1;  // in a record's `header`, and in its `rest`

struct LevelSide {
  UpdatedLevel* levels;
  Index &first, &stop;

  Index count() const { return stop - first; }
  const UpdatedLevel& at_depth(Index depth) const { return levels[stop - 1 - depth]; }

  // Whether it is among the best ten. The shorter end moves, so a deep snapshot is cheap in either order.
  bool set(UpdatedLevel level) const {
    Index at = first;
    for (Index left = count(); left > 0; left /= 2) at += (levels[at + left / 2].rank < level.rank) * (left - left / 2);  // no branch
    const bool shows = at >= stop - DEPTH, is_held = at < stop && levels[at].rank == level.rank;
    const bool is_deep = at - first < stop - at;
    if (is_held && !level.lots) {
      if (is_deep) shift(first++, at, 1);
      else shift(at + 1, stop--, -1);
    } else if (level.lots) {
      if (!is_held && is_deep) shift(first--, at--, -1);
      else if (!is_held) shift(at, stop++, 1);
      levels[at] = level;
    }
    return shows;
  }

  void shift(Index from, Index to, Index by) const { __builtin_memmove(levels + from + by, levels + from, (to - from) * sizeof *levels); }
};

struct LevelBook {
  LevelBookState& state;
  LevelSide sides[2];
  const Mbp10& blank;  // has the fields that every book shares

  // It returns whether the rows before this one made a `book`.
  bool update(Index ns, int side, Index price, Index lots, bool is_snapshot, Mbp10& book) const {
    if (state.awaits_snapshot && !is_snapshot) return ++state.skipped, false;
    const bool made = ns != state.now_ns && close(book);
    if (state.in_snapshot && !is_snapshot) end_snapshot();
    if (is_snapshot && !state.in_snapshot) {
      for (const LevelSide& each : sides) each.first = each.stop;
      state.in_snapshot = state.is_changed = true, state.awaits_snapshot = false;
    }
    state.now_ns = ns;
    state.is_changed |= sides[side > 0 ? BID : ASK].set({side > 0 ? price : -price, min<Index>(lots, MAX_LOTS), ns});
    return made;
  }

  // Ends the rows of one time.
  bool close(Mbp10& book) const {
    if (state.in_snapshot) end_snapshot();
    if (!state.is_changed) return false;
    state.is_changed = false;
    uncross();
    return show(book);
  }

  // The feed may have cut off the longer side. A shorter side has ended.
  void end_snapshot() const {
    const Index longest = max(sides[BID].count(), sides[ASK].count());
    state.in_snapshot = false, state.most_levels = longest ? min<Index>(longest, DEPTH) : DEPTH;
    for (int side = BID; side <= ASK; ++side)
      state.known_from[side] = longest && sides[side].count() == longest ? sides[side].at_depth(longest - 1).rank : ALL_KNOWN;
  }

  // The older of two levels that cross has lost its delete. Two of one time are what the venue sent.
  void uncross() const {
    while (sides[BID].count() && sides[ASK].count()) {
      const UpdatedLevel &bid = sides[BID].at_depth(0), &ask = sides[ASK].at_depth(0);
      if (bid.rank < -ask.rank || bid.ns == ask.ns) return;
      --sides[bid.ns < ask.ns ? BID : ASK].stop, ++state.repairs;
    }
  }

  bool show(Mbp10& book) const {
    bool differs = false, is_beyond = false;
    for (int side = BID; side <= ASK; ++side) {
      const Index count = min(sides[side].count(), state.most_levels);
      for (int depth = 0; depth < DEPTH; ++depth) {
        const UpdatedLevel level = depth < count ? sides[side].at_depth(depth) : UpdatedLevel{};
        const Index price = side == BID ? level.rank : -level.rank;
        Index* shown = state.shown[side][depth];
        differs |= (shown[0] != price) | (shown[1] != level.lots);
        shown[0] = price, shown[1] = level.lots;
        book.levels[depth].price[side] = level.lots ? price : UNDEFINED_PRICE;
        book.levels[depth].size[side] = level.lots, book.levels[depth].count[side] = 0;
      }
      if (state.known_from[side] == ALL_KNOWN) continue;
      state.depth = min(state.depth, max(count, 1LL));
      is_beyond |= count && sides[side].at_depth(count - 1).rank < state.known_from[side];
    }
    state.beyond_snapshot += differs && is_beyond;
    __builtin_memcpy(&book, &blank, __builtin_offsetof(Mbp10, levels));
    __builtin_memcpy(book.header + TS_EVENT_AT, &state.now_ns, sizeof state.now_ns);
    __builtin_memcpy(book.rest + TS_RECV_AT, &state.now_ns, sizeof state.now_ns);
    return differs;
  }
};
