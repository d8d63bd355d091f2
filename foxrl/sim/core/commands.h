// What a policy can send to the exchange. An action is a row of commands, one for each leg, and a leg holds at most
// one working order. sim/commands.py makes them.
#pragma once
#include "parent.h"

// A command's fields are packed into an integer, so that a GPU keeps it in a register. The usual ones fit its low byte.
using Command = long long;

constexpr int SIDE_BIT = 2;     // +1, -1, or 0 for whichever lowers the position
constexpr int DEPTH_BIT = 4;    // the level of our own side from which a limit order is priced
constexpr int PERCENT_BIT = 8;  // of the spread, towards the far side
constexpr int SHORT_BIT = 15;   // the price stays short of the mid
constexpr int TICKS_BIT = 16;   // towards the far side
constexpr int LOTS_BIT = 32;    // 0: the task's own size, or without a side the whole position
constexpr int HALVES_BIT = 59;  // of the task's own size, with the bit for two flipped

// The bits below the side.
constexpr int KEEP = 0;
constexpr int CANCEL = 1;
constexpr int MARKET = 2;
constexpr int LIMIT = 3;

DEVICE int bits_of(Command command, int from, int to) { return unsigned(command) >> from & ((1 << (to - from)) - 1); }
DEVICE int kind_of(Command command) { return bits_of(command, 0, SIDE_BIT); }
DEVICE int side_of(Command command) { return (bits_of(command, SIDE_BIT, DEPTH_BIT) ^ 2) - 2; }
DEVICE int depth_of(Command command) { return bits_of(command, DEPTH_BIT, PERCENT_BIT); }
DEVICE int percent_of(Command command) { return bits_of(command, PERCENT_BIT, SHORT_BIT); }
DEVICE bool is_short_of_mid(Command command) { return bits_of(command, SHORT_BIT, TICKS_BIT); }
DEVICE int ticks_of(Command command) { return int(command) >> TICKS_BIT; }
DEVICE int lots_of(Command command) { return bits_of(command >> LOTS_BIT, 0, HALVES_BIT - LOTS_BIT); }
DEVICE int halves_of(Command command) { return int(command >> HALVES_BIT) ^ 2; }

DEVICE Command make_command(int kind, int side, int lots) { return Command(lots) << LOTS_BIT | (side & 3) << SIDE_BIT | kind; }

struct Terms { int side, lots; };

// Of a command that meets this position. One without lots cancels.
// A size below the minimum order is raised to it, or only as far as closes the position.
DEVICE Terms terms_of(const SimParams& params, const Parent& parent, int position, Command command) {
  if (kind_of(command) <= CANCEL) return {0, 0};
  const int side = side_of(command), own_size = parent.lots ? parent.child_lots : params.lots;
  const int own_lots = halves_of(command) == 2 ? own_size : (halves_of(command) * own_size + 1) / 2;
  const int lots = lots_of(command) ? lots_of(command) : side ? own_lots : magnitude(position);
  const int raised = HAS_MIN_ORDER ? max(lots, params.mandate.min_order) : lots;
  if (side && !params.mandate.reduces_only) return {side, HAS_MIN_ORDER && lots <= -side * position ? min(raised, -side * position) : raised};
  return {-sign(position), min(raised, magnitude(position))};
}

// What a limit leaves of an order is nothing, if that is below the minimum.
DEVICE int cut_by(const SimParams& params, int lots, int most) {
  return HAS_MIN_ORDER && most < min(lots, params.mandate.min_order) ? 0 : min(lots, most);
}

// An episode's commands, by step and leg. `Stored` is any unsigned integer that all fit, and none has a bit outside `BITS_USED`.
// On a GPU a store does not stay in the cache, so a kernel that plays a whole episode keeps the latest in a register.
template <class Stored, class Shape, Command BITS_USED = -1, bool KEEPS_LATEST = false>
struct SentCommands {
  static constexpr int BITS = 8 * sizeof(Stored), KEPT = KEEPS_LATEST ? 64 / BITS : 0;
  Stored* all;
  Shape shape = {};
  unsigned long long latest = 0;

  DEVICE void add(int step, int leg, Command command) {
    all[step * shape.legs + leg] = Stored(command);
    latest = (KEPT > 1 ? latest << BITS % 64 : 0) | Stored(command);
  }
  DEVICE Command at(int steps_sent, int step, int leg) const {
    const int back = (steps_sent - step) * shape.legs - 1 - leg;
    return Command(back < KEPT ? Stored(latest >> BITS * back) : all[step * shape.legs + leg]) & BITS_USED;
  }
};
