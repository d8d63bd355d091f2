// The built-in features, a row at a time. plugins/feature/ names and explains their columns, in the same order.
// A feature's memory is zero at the first row after a break.
#pragma once
#include "rows.h"

enum FeatureKind { DEPTH_OF_BOOK, GAPS, MICROPRICE, TIME_OF_DAY, ORDER_FLOW, SIGNED_VOLUME, AVERAGES, TRADE_PRICES, VOLATILITY, SHORT_AVERAGES, RELATIVE };
constexpr int MEMORY_SIZE = 40;

class FeatureRow {
 public:
  FeatureRow(const FeatureRows& rows, Index at, double* memory, double* columns)
      : rows(rows), at(at), is_first(rows.is_first[at]), memory(memory), columns(columns) {
    for (int i = 0; is_first && i < MEMORY_SIZE; ++i) memory[i] = 0;
  }

  // It returns the end of the row's columns.
  double* compute(FeatureKind kind) {
    switch (kind) {
      case DEPTH_OF_BOOK: depth(); break;
      case GAPS: gaps(); break;
      case MICROPRICE: add(rows.spread_ticks[at] * (rows.l1_imbalance[at] - 0.5)); break;
      case TIME_OF_DAY: time_of_day(); break;
      case ORDER_FLOW: order_flow(); break;
      case SIGNED_VOLUME: add(asinh(net_lots())), add(log1p(traded_lots())); break;
      case AVERAGES: averages(); break;
      case TRADE_PRICES: trade_price<1>(), trade_price<4>(), trade_price<16>(); break;
      case VOLATILITY: volatility(); break;
      case SHORT_AVERAGES: short_averages(); break;
      case RELATIVE: relative(); break;
    }
    return columns;
  }

 private:
  const FeatureRows& rows;
  const Index at;
  const bool is_first;
  double *memory, *columns;  // the next of each

  double price(int side, int level) const { return rows.prices[(2 * at + side) * DEPTH + level]; }
  double size(int side, int level) const { return rows.sizes[(2 * at + side) * DEPTH + level]; }
  double mid() const { return (price(BID, 0) + price(ASK, 0)) / 2; }
  double net_lots() const { return rows.bought[at] - rows.sold[at]; }
  double traded_lots() const { return rows.bought[at] + rows.sold[at]; }
  static double lean(const double (&sides)[2]) { return (sides[BID] - sides[ASK]) / (sides[BID] + sides[ASK]); }

  void add(double value) { *columns++ = float(value); }  // as it is stored for training

  // The value at the row before. A first row is its own predecessor.
  double previous(double value) {
    const double earlier = is_first ? value : *memory;
    *memory++ = value;
    return earlier;
  }

  template <int HALF_LIFE>
  double average(double value) {
    const double decay = pow(0.5, 1. / HALF_LIFE), latest = decay * *memory + (1 - decay) * value;
    return *memory++ = latest;
  }

  // Unlike `average`, it does not begin at zero.
  template <int HALF_LIFE>
  double mean(double value) {
    const double sum = average<HALF_LIFE>(value);
    return sum / average<HALF_LIFE>(1);
  }

  template <int... HALF_LIVES>
  void add_averages(double value) { (add(average<HALF_LIVES>(value)), ...); }

  void depth() {
    double near[2] = {}, lots[2] = {}, distance[2] = {};
    for (int side = BID; side <= ASK; ++side) {
      for (int level = 0; level < DEPTH; ++level) {
        near[side] += level < 3 ? size(side, level) : 0, lots[side] += size(side, level);
        distance[side] += fabs(price(side, level) - mid()) * size(side, level);
      }
      distance[side] /= lots[side];
    }
    add(lean(near)), add(lean(lots)), add(-lean(distance)), add(log(lots[BID] + lots[ASK]));
  }

  void gaps() {
    double gaps[2][2];
    for (int side = BID; side <= ASK; ++side) {
      double behind = 0;  // an empty level counts as the one before it
      for (int level = 1; level <= 2; ++level) {
        if (size(side, level) > 0) behind = max(behind, fabs(price(side, level) - price(side, 0)));
        gaps[side][level - 1] = log1p(behind);
      }
    }
    for (int i = 0; i < 2; ++i) add(gaps[ASK][i] - gaps[BID][i]);
    for (int i = 0; i < 2; ++i) add(gaps[ASK][i] + gaps[BID][i]);
  }

  void time_of_day() {
    constexpr Index DAY_NS = 24 * HOUR_NS;
    const double angle = 2 * M_PI * (rows.time_ns[at] % DAY_NS) / DAY_NS;
    add(sin(angle)), add(cos(angle));
  }

  void order_flow() {
    double flows[4] = {}, lots = 0;
    for (int side = BID; side <= ASK; ++side)
      for (int level = 0; level < DEPTH; ++level) {
        const double sign = side == BID ? 1 : -1, now = size(side, level), rank = now > 0 ? sign * price(side, level) : -INFINITY;
        const double old_rank = previous(rank), before = previous(now);
        flows[min(level, 3)] += sign * ((rank >= old_rank) * now - (rank <= old_rank) * before), lots += now;
      }
    for (const double flow : flows) add(asinh(flow / (lots / (2 * DEPTH))));
  }

  // The half-lives are four times apart, so that two neighbours together stand in for any between them.
  void averages() {
    add_averages<2, 8, 32, 128, 512>(rows.l1_imbalance[at] - 0.5);
    add_averages<2, 8, 32, 128, 512>(mid() - previous(mid()));
    add_averages<8, 128>(asinh(net_lots()));
  }

  void short_averages() {
    add_averages<2, 8, 32>(rows.l1_imbalance[at] - 0.5);
    add_averages<2, 8, 32>(mid() - previous(mid()));
    add_averages<8>(asinh(net_lots()));
  }

  // Small shares of the other term keep a ratio finite on a quiet market.
  void relative() {
    const double spread = max(rows.spread_ticks[at], 1.), usual_spread = mean<128>(spread), move = mid() - previous(mid());
    const double bid_lots = max(size(BID, 0), 1.), ask_lots = max(size(ASK, 0), 1.), touch = (bid_lots + ask_lots) / 2;
    const double usual_volume = mean<256>(traded_lots());
    const auto pace = [&](double volume) { return log((volume + usual_volume / 10 + 1) / (1.1 * usual_volume + 1)); };
    add(asinh((mid() - mean<2>(mid())) / usual_spread)), add(asinh((mid() - mean<8>(mid())) / usual_spread));
    add(asinh((mid() - mean<32>(mid())) / usual_spread)), add(log(bid_lots / ask_lots));
    add(log(spread)), add(log(spread) - mean<4>(log(spread))), add(log(spread) - mean<32>(log(spread)));
    add(pace(mean<4>(traded_lots()))), add(pace(mean<32>(traded_lots())));
    add(log(sqrt(mean<128>(move * move)) / usual_spread + 0.02)), add(-log(usual_volume / touch + 0.004));
  }

  template <int HALF_LIFE>
  void trade_price() {
    constexpr double NO_TRADE_WEIGHT = 0.02;  // of the mid itself, so that an old trade fades
    const double prices = average<HALF_LIFE>(rows.turnover[at] / max(traded_lots(), 1.)), weight = average<HALF_LIFE>(traded_lots() > 0);
    add(asinh((prices - weight * mid()) / (weight + NO_TRADE_WEIGHT)));
  }

  void volatility() {
    const double move = mid() - previous(mid());
    add(log1p(sqrt(mean<16>(move * move)))), add(log1p(sqrt(mean<256>(move * move))));
  }
};
