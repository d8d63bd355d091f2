// A linear layer and its gradients. Reference: torch.nn.Linear, whose layout the weights have.
#pragma once
#include "tile.h"

// Hands out a network's flat weights in the order of torch's parameters. A gradient has the same order.
struct Parameters {
  const float* weights;
  Index used = 0;

  const float* take(Index count) { return weights + (used += count) - count; }
};

struct Gradient {
  const float* weights;
  float* sums;

  float* of(const float* parameter) const { return sums + (parameter - weights); }
};

struct Matrix {
  const float* first;
  Index row_step, column_step;
  int rows, columns;
};

// Two vectors for each of COUNT outputs stay in registers.
template <int COUNT>
INLINE void multiply_block(const Matrix& matrix, const float* bias, Tile input, Tile output, int first, int row, bool adds) {
  Lanes sums[COUNT][2];
  for (int n = 0; n < COUNT; ++n)
    for (int half = 0; half < 2; ++half) sums[n][half] = adds ? output(first + n, row + half * LANES) : all(bias ? bias[first + n] : 0);
  const float* factors = matrix.first + first * matrix.row_step;
  for (int i = 0; i < matrix.columns; ++i, factors += matrix.column_step) {
    const Lanes low = input(i, row), high = input(i, row + LANES);
    for (int n = 0; n < COUNT; ++n) sums[n][0] += factors[n * matrix.row_step] * low, sums[n][1] += factors[n * matrix.row_step] * high;
  }
  for (int n = 0; n < COUNT; ++n)
    for (int half = 0; half < 2; ++half) output(first + n, row + half * LANES) = sums[n][half];
}

// With `adds`, what is in the output takes the place of the bias.
__attribute__((noinline)) inline void multiply(Matrix matrix, const float* bias, Tile input, Tile output, int rows, bool adds) {
  for (int row = 0; row < rows; row += BAND) {
    int done = 0;
    for (; done + 6 <= matrix.rows && matrix.rows - done != 8; done += 6) multiply_block<6>(matrix, bias, input, output, done, row, adds);
    for (; done + 4 <= matrix.rows; done += 4) multiply_block<4>(matrix, bias, input, output, done, row, adds);
    if (done + 3 == matrix.rows) multiply_block<3>(matrix, bias, input, output, done, row, adds);
    else for (; done < matrix.rows; ++done) multiply_block<1>(matrix, bias, input, output, done, row, adds);
  }
}

struct Dense {
  const float *weight, *bias;
  int inputs, outputs;

  static Dense from(Parameters& parameters, int inputs, int outputs, bool is_biased = true) {
    const float* weight = parameters.take(Index(inputs) * outputs);
    return {weight, is_biased ? parameters.take(outputs) : nullptr, inputs, outputs};
  }

  // Some of its outputs.
  Dense part(int first, int count) const { return {weight + Index(first) * inputs, bias ? bias + first : nullptr, inputs, count}; }

  void apply(Tile input, Tile output, int rows, bool adds = false) const {
    multiply({weight, inputs, 1, outputs, inputs}, bias, input, output, rows, adds);
  }

  void input_gradient(Tile d_output, Tile d_input, int rows, bool adds = false) const {
    multiply({weight, 1, inputs, inputs, outputs}, nullptr, d_output, d_input, rows, adds);
  }

  // Blocks of 3 x 4 products stay in registers. At an edge the last output or input stands in for the missing ones.
  __attribute__((noinline)) void weight_gradient(Tile d_output, Tile input, int rows, Gradient gradient) const {
    for (int output = 0; output < outputs; output += 3)
      for (int first = 0; first < inputs; first += 4) {
        Lanes sums[3][4] = {};
        for (int row = 0; row < rows; row += LANES)
          for (int j = 0; j < 4; ++j)
            for (int i = 0; i < 3; ++i) sums[i][j] += d_output(min(output + i, outputs - 1), row) * input(min(first + j, inputs - 1), row);
        for (int i = 0; i < 3; ++i)
          for (int j = 0; j < 4; ++j)
            if (output + i < outputs && first + j < inputs) gradient.of(weight)[Index(output + i) * inputs + first + j] += sum(sums[i][j]);
      }
    for (int i = 0; bias && i < outputs; ++i) {
      Lanes total{};
      for (int row = 0; row < rows; row += BAND) total += d_output(i, row) + d_output(i, row + LANES);
      gradient.of(bias)[i] += sum(total);
    }
  }
};
