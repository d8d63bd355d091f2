// Where a book of orders keeps its orders and its levels. order_book.py owns the memory, and makes room beforehand.
#pragma once
#include "records.h"

struct Joined { long long ns, event; };

// `queued` is `lots`, less fills whose cancel is still to come. A free place has no lots.
struct RestingOrder {
  unsigned long long id;
  long long price, lots, queued, side;
  Joined joined;
};

// A hash table with linear probing. Its size is a power of two.
struct OrderTable {
  RestingOrder* places;
  Index size;

  Index home_of(unsigned long long id) const { return id * 0x9E3779B97F4A7C15ull >> 32 & (size - 1); }

  // Where it is, or else where it would go.
  RestingOrder& operator[](unsigned long long id) const {
    Index place = home_of(id);
    while (places[place].lots && places[place].id != id) place = (place + 1) & (size - 1);
    return places[place];
  }

  // Later orders move up, so that no search stops at the hole.
  void forget(RestingOrder& emptied) const {
    const Index mask = size - 1;
    for (Index hole = &emptied - places, place = (hole + 1) & mask; places[place].lots; place = (place + 1) & mask)
      if (((place - home_of(places[place].id)) & mask) >= ((place - hole) & mask)) {
        places[hole] = places[place];
        places[place].lots = 0, hole = place;
      }
  }
};

// `rank` is the price times the side, so that the best level comes last.
struct RankedLevel {
  long long rank, lots;
  Joined joined;
};

struct BookSide {
  RankedLevel* levels;
  Index& depth;

  // The first of this rank or better.
  Index place_of(Index rank) const {
    Index low = 0;
    for (Index high = depth; low < high;) {
      const Index middle = (low + high) / 2;
      if (levels[middle].rank < rank) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  RankedLevel* find(Index rank) const {
    const Index at = place_of(rank);
    return at < depth && levels[at].rank == rank ? levels + at : nullptr;
  }

  // Whether the level is among the best ten.
  bool resize(Index rank, Index more) const {
    const Index at = place_of(rank);
    if (at == depth || levels[at].rank != rank) {
      for (Index later = depth++; later > at; --later) levels[later] = levels[later - 1];
      levels[at] = {rank, 0, {}};
    }
    const bool shows = at >= depth - DEPTH;
    if (!(levels[at].lots += more)) {
      --depth;
      for (Index later = at; later < depth; ++later) levels[later] = levels[later + 1];
    }
    return shows;
  }

  // Takes ten given levels in place of its own, and tells whether they differ. Each keeps the moment when it came into view.
  bool adopt(const Quote* given, int direction, Joined now) const {
    RankedLevel adopted[DEPTH];
    Index count = 0;
    bool differs = false;
    for (int at = DEPTH - 1; at >= 0; --at) {
      if (given[at].lots <= 0) continue;
      const Index rank = direction * given[at].price;
      const RankedLevel* earlier = find(rank);
      differs |= count >= depth || levels[count].rank != rank || levels[count].lots != given[at].lots;
      adopted[count++] = {rank, given[at].lots, earlier ? earlier->joined : now};
    }
    for (Index at = 0; at < count; ++at) levels[at] = adopted[at];
    differs |= count != depth;
    depth = count;
    return differs;
  }
};
