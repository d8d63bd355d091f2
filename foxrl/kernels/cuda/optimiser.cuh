// Clips, steps, averages and copies the target. One thread serves one weight of one member.
// Reference: Learner.update in learn/dqn/learner.py, with torch's AdamW and SGD.
#pragma once
#include "adamw.cuh"
#include "noise.cuh"
#include "training.cuh"

constexpr int PLAIN_WEIGHTS = ENCODER_WEIGHTS + HEAD_WEIGHTS, TRAINED_WEIGHTS = PLAIN_WEIGHTS + (FACTORS ? HEAD_WEIGHTS : 0);

DEVICE long long trained_place(int member, int i) { return 1LL * member * ALL_WEIGHTS + i + (i < PLAIN_WEIGHTS ? 0 : HEAD_SETTINGS); }

// Of an update's noise: 0 is the online network's, and 1 the target's.
DEVICE auto factors_for(const Schedule& schedule, int update, int network) {
  return [draw = CounterRng{schedule.start_key, network, update + 1}[0]](int place) { return Noise::factor(draw, place); };
}

// Before the gradient: the weights that it is taken at.
extern "C" __global__ void add_noise(Round round, Weights weights, Weights noisy, int update) {
  const long long first = 1LL * blockIdx.y * ALL_WEIGHTS;
  const int i = thread_index(), in_head = i - ENCODER_WEIGHTS;
  for (int network = 0; network < 2 && i < Noise::SIGMA; ++network) {
    const float* source = (network ? weights.target : weights.online) + first;
    (network ? noisy.target : noisy.online)[first + i] =
        in_head < 0 || in_head >= HEAD_WEIGHTS ? source[i] : Noise{source}.weight(in_head, factors_for(round.schedule[blockIdx.y], update, network));
  }
}

// After it: a sigma's gradient is that of its weight, times its noise.
extern "C" __global__ void sigma_gradient(Round round, Weights weights, int update) {
  const long long first = 1LL * blockIdx.y * ALL_WEIGHTS;
  if (const int i = thread_index(); i < HEAD_WEIGHTS) {
    const float unit = Noise{weights.online + first}.unit(i, factors_for(round.schedule[blockIdx.y], update, 0));
    weights.gradient[first + Noise::SIGMA + i] = __float2ll_rn(unit * weights.gradient[first + ENCODER_WEIGHTS + i]);
  }
}

extern "C" __global__ void optimise(DqnConfig dqn_config, Round round, Weights weights, int update) {
  const int member = blockIdx.y;
  const Schedule schedule = round.schedule[member];
  if (schedule.idle || thread_index() >= TRAINED_WEIGHTS) return;
  const long long i = trained_place(member, thread_index()), count = schedule.round * dqn_config.updates + update + 1;
  const float average = weights.average[i], rows = round.of(member, update, dqn_config).rows;
  const float gradient = clamp(weights.gradient[i] / rows, -schedule.grad_clip, schedule.grad_clip);
  float weight = weights.online[i] * (1 - schedule.lr * schedule.weight_decay);
  weight -= schedule.lr * (dqn_config.is_adam ? adam_step(gradient, weights.first_moment[i], weights.second_moment[i], count) : gradient);
  weights.gradient[i] = 0;
  weights.online[i] = weight;
  const float rate = fmaxf(schedule.averaging, 1.f / count);
  weights.average[i] = weight - (1 - rate) * (weight - average);
  if (count % schedule.target_every == 0) weights.target[i] = weight;
}
