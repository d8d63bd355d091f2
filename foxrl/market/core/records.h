// The vendor's records, and the packed form in which a book's records are kept. Python reads these declarations.
#pragma once

#define PACKED __attribute__((packed))

using Index = long long;

constexpr int DEPTH = 10;
constexpr int BID = 0;
constexpr int ASK = 1;
constexpr long long UNDEFINED_PRICE = 0x7fffffffffffffff;
constexpr long long NANO = 1000000000;  // price units a point, and nanoseconds a second
constexpr long long HOUR_NS = 3600 * NANO;

constexpr int F_LAST = 128;
constexpr int F_SNAPSHOT = 32;
constexpr int F_MAYBE_BAD_BOOK = 4;
// Two bits of a head that are ours.
constexpr int F_CLEARED = 1;  // the book was lost
constexpr int F_REMOVES = 2;  // the record has the block's next removal

constexpr int TRADE_LEVEL = 20;        // the levels before it are side x DEPTH + depth
constexpr int MAX_TICKS = 0x20000000;  // so that half ticks, and a bid plus an ask, fit 32 bits
constexpr int MAX_LOTS = 0x7fffffff;

// A record's kind. BUY and SELL name the aggressor.
constexpr int QUOTE = 0;
constexpr int BUY = 1;
constexpr int SELL = -1;
constexpr int UNSIDED = 2;

struct PACKED Head {
  long long ns;
  unsigned char bits;
  signed char kind;
  unsigned char changes;
};

// An empty level is all zero.
struct PACKED Change {
  long long price;
  unsigned lots;
  unsigned char level;
};

// How lots left a queue: to the last trade; otherwise; to the last trade, from an order that no book showed.
enum How { EXECUTED, CANCELLED, UNSEEN };

// Lots that left a queue, signed by its side. Their order had joined it `age` events before the next one.
struct PACKED PackedRemoval {
  long long price;
  int lots, age;
  long long joined_ns;
  unsigned char how;
};

struct PACKED Mbp10 {
  unsigned char header[16];
  long long price;
  unsigned size;
  unsigned char action, side, flags, rest[17];
  struct PACKED { long long price[2]; unsigned size[2], count[2]; } levels[DEPTH];
};

struct PACKED Mbo {
  unsigned char header[8];
  long long ts_event;
  unsigned long long order_id;
  long long price;
  unsigned size;
  unsigned char flags, channel_id, action, side, rest[16];
};

template <class Number>
Number min(Number x, Number y) { return y < x ? y : x; }
template <class Number>
Number max(Number x, Number y) { return x < y ? y : x; }

// The tick is zero until a quote has been seen.
inline Index floor_div(Index value, Index by) { return by ? value / by - (value % by < 0) : 0; }
inline bool is_sided(const Head& head) { return head.kind == BUY || head.kind == SELL; }
inline int side_of(int letter) { return (letter == 'B') - (letter == 'A'); }

struct Quote { Index price, lots; };

// A stub quote beyond the limit counts as none, and a stray one between two ticks as the worse of them.
inline Quote in_ticks(const Change& change, Index tick_nano) {
  Index ticks = floor_div(change.price, tick_nano);
  ticks += change.level / DEPTH == ASK && ticks * tick_nano != change.price;
  return -MAX_TICKS < ticks && ticks < MAX_TICKS ? Quote{ticks, min<Index>(change.lots, MAX_LOTS)} : Quote{};
}
