// What the kernels of a round share. Reference: the tuples of the same names in learn/dqn/rounds/buffers.py.
#pragma once
#include "batch.cuh"
#include "learning.cuh"

// What one member of a population is to do in one round.
struct Schedule {
  long long start_key, action_key, replay_key, round, target_every;
  long long replay_round;  // since the replay was last emptied
  long long n_step;        // at most that of DqnConfig
  float exploration, gamma, reward_scale, imitation;
  float lr, weight_decay, grad_clip, averaging;
  int has_control_variate;
  int measures;  // 1: the kill criteria
  int idle;
};

// What came of it: see `RoundMetrics` in learn/dqn/schedule.py.
struct RoundMetrics {
  long long steps;
  double mean, trade_rate, threshold, attenuation;
  double loss, metric, value_spread, distance;
  long long non_finite;
};

// What all members have in common.
struct DqnConfig { long long updates, sequences, length, n_step, position_input /* or -1 */, terminal_reward, is_adam; };

// What is known of each entry of the replay, beside its steps.
struct EntryStats {
  int* lengths;
  double* results;
  long long* places;  // at which a sequence can start, in this entry and those before; null if no episode ends early
};

// Each has a row for each member.
struct Weights {
  float *online, *target, *average, *initial, *first_moment, *second_moment;
  long long* gradient;
};

// The sums of one update. After a round's updates comes one more, for the spread of values.
struct Totals { long long rows, loss, metric, non_finite; };

// What a round keeps on the device for each member.
struct Round {
  Schedule* schedule;
  SimParams* params_of_members;
  Totals* totals;

  DEVICE Totals& of(int member, int update, const DqnConfig& dqn_config) const { return totals[member * (dqn_config.updates + 1) + update]; }
};

DEVICE int filled_entries(const Schedule& schedule, const Batch& batch) { return min((schedule.replay_round + 1) * batch.episodes, batch.entries); }
