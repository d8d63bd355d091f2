// Rebuilds one book from its orders, and packs it as blocks.h packs ten levels.
//
// It never matches orders, since a book may cross before the open. Whatever leaves a queue is recorded with the moment at
// which its order joined, so that the simulator can tell whether it stood ahead of ours.
#pragma once
#include "blocks.h"
#include "order_table.h"

// Besides the vendor's actions, E is an execution's T, F and C in one, with the side of the resting order, and D deletes.
constexpr int ADD = 'A', CANCEL = 'C', MODIFY = 'M', RESET = 'R', TRADE = 'T', FILL = 'F', EXECUTE = 'E', DELETE = 'D';
constexpr long long LONG_AGO = -(1LL << 40);  // in events

// What the records got wrong.
enum Fault { UNKNOWN_ID, TOO_LARGE, REUSED_ID };

struct OrderBookState {
  long long now_ns, events, orders, references, aggressor, is_changed;
  long long depths[2];
  long long faults[3][2];  // [fault][count, or the first one's record]
};

struct OrderBook {
  OrderBookState& state;
  OrderTable orders;
  BookSide sides[2];
  bool is_given;  // each record is followed by its book, so its order only tells who stood where

  // `number` is the record's, in its file.
  void pack(const Mbo& record, Index number, Head& head, BlockWriter& block, PackedRemoval* removals) const {
    const int action = record.action, side = side_of(record.side);
    state.now_ns = head.ns;
    head.bits = record.flags & (F_SNAPSHOT | F_MAYBE_BAD_BOOK);
    if (action == TRADE || action == EXECUTE) {
      const bool has_side = side && record.size && record.price != UNDEFINED_PRICE;
      state.aggressor = has_side * (action == TRADE ? side : -side);
      head.kind = has_side ? state.aggressor : UNSIDED;
      block.add({record.price, record.size}, TRADE_LEVEL);
      state.events += has_side, state.is_changed = true;
    }
    if (action == RESET && state.orders) {
      for (Index place = 0; place < orders.size; ++place) orders.places[place].lots = 0;
      state.depths[BID] = state.depths[ASK] = state.orders = 0, state.is_changed = true;
    }
    if (record.flags & F_MAYBE_BAD_BOOK || (action == RESET && !(record.flags & F_SNAPSHOT))) head.bits |= F_CLEARED, state.is_changed = true;

    if (const PackedRemoval removal = apply(record, side, number); removal.lots) head.bits |= F_REMOVES, removals[block.sizes.removals++] = removal;
    if (is_given) {
      const Quote* given = reinterpret_cast<const Quote*>(&record + 1);
      state.is_changed |= sides[BID].adopt(given, 1, now());
      state.is_changed |= sides[ASK].adopt(given + DEPTH, -1, now());
    }

    // On some venues a trade and its fill carry the flag too, before the book has followed them.
    const bool is_early = action == FILL || (action == TRADE && state.aggressor);
    if (!(record.flags & F_LAST) || is_early) return;
    state.aggressor = 0;
    if (!state.is_changed) return;
    show(block, record.flags & F_MAYBE_BAD_BOOK);
    head.bits |= F_LAST;
    ++state.events, state.is_changed = false;
  }

  // To the order that the record names. It returns what leaves a queue.
  PackedRemoval apply(const Mbo& record, int side, Index number) const {
    const int action = record.action;
    const bool rests = (action == ADD || action == MODIFY) && side && record.size && record.price != UNDEFINED_PRICE;
    const bool shrinks = action == CANCEL || action == DELETE || action == EXECUTE;
    const bool takes = shrinks || action == MODIFY || (action == FILL && side * state.aggressor < 0);
    if (!rests && !takes) return {};
    RestingOrder& order = orders[record.order_id];
    const bool is_new = !order.lots, is_snapshot = record.flags & F_SNAPSHOT;
    PackedRemoval removal{};
    state.references += takes;
    if (is_new && takes) {
      count(UNKNOWN_ID, number);
      removal = of_unknown_order(record, side);
    } else if (!is_new) {
      const Index left = lots_left(order, record, rests && side == order.side && record.price == order.price);
      if (shrinks && record.size > order.lots) count(TOO_LARGE, number);
      if (action == ADD && !is_snapshot) count(REUSED_ID, number);
      const How how = action == FILL || action == EXECUTE ? EXECUTED : CANCELLED;
      if (!is_snapshot) removal = removed(order.side * max(order.queued - left, 0LL), order.price, order.joined, how);
      order.queued = min(order.queued, left);
      if (action == FILL) return removal;
      resize(order.side, order.price, left - order.lots);
      order.lots = left;
      if (!left && !rests) orders.forget(order), --state.orders;
      if (left) return removal;  // otherwise any rest grew, moved or refilled, and goes to the back
    }
    if (rests) {
      // An order of a snapshot has been there since its last change, or else for ever.
      const Joined joined = is_snapshot ? Joined{record.ts_event < state.now_ns ? record.ts_event : 0, LONG_AGO} : now();
      order = {record.order_id, record.price, record.size, record.size, side, joined};
      state.orders += is_new;
      resize(side, record.price, record.size);
    }
    return removal;
  }

  // Those that keep their place.
  static Index lots_left(const RestingOrder& order, const Mbo& record, bool stays_at_its_price) {
    if (record.action == FILL) return max(order.queued - record.size, 0LL);
    if (record.action == CANCEL || record.action == EXECUTE) return max(order.lots - record.size, 0LL);
    return record.action == MODIFY && stays_at_its_price && record.size <= order.queued ? record.size : 0;
  }

  // A given book showed the order, from when its level came into view. Another book never did.
  PackedRemoval of_unknown_order(const Mbo& record, int side) const {
    const Index lots = side * Index(record.size);
    if (is_given) {
      // It may be far older, so its execution proves nothing about our place.
      const RankedLevel* level = side_for(side).find(side * record.price);
      return level ? removed(lots, record.price, level->joined, CANCELLED) : PackedRemoval{};
    }
    return record.action == FILL || record.action == EXECUTE ? removed(lots, record.price, {0, state.events}, UNSEEN) : PackedRemoval{};
  }

  PackedRemoval removed(Index lots, Index price, Joined joined, How how) const {
    const int age = min<Index>(state.events - joined.event, MAX_LOTS);
    return {price, int(max<Index>(min<Index>(lots, MAX_LOTS), -MAX_LOTS)), age, joined.ns, (unsigned char)how};
  }

  void show(BlockWriter& block, bool is_bad) const {
    for (int side = BID; side <= ASK; ++side)
      for (int depth = 0; depth < DEPTH; ++depth) {
        Quote quote{};
        if (depth < sides[side].depth && !is_bad) {
          const RankedLevel& level = sides[side].levels[sides[side].depth - 1 - depth];
          quote = {side == BID ? level.rank : -level.rank, min<Index>(level.lots, MAX_LOTS)};
        }
        block.show(quote, side * DEPTH + depth);
      }
  }

  void resize(Index side, Index price, Index more) const {
    if (!is_given) state.is_changed |= side_for(side).resize(side * price, more);
  }

  void count(Fault fault, Index number) const {
    if (!state.faults[fault][0]++) state.faults[fault][1] = number;
  }

  const BookSide& side_for(Index side) const { return sides[side > 0 ? BID : ASK]; }
  Joined now() const { return {state.now_ns, state.events}; }
};
