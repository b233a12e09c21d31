// Two hidden layers with leaky ReLUs, and one output. A block of rows passes through all three within the cache.
#pragma once

#include "dense.h"

namespace ctd {

// The hidden layers' widths, `first` and `second`, are multiples of `kLine`. `slope` is not negative.
struct Network {
  Index rows, inputs, first, second;
  const float *in, *weights1, *bias1, *weights2, *bias2, *weights3;
  float slope;
};

template <int kLanes>
CTD_INLINE void Activate(const float* sums, const float* bias, float slope, Index rows, Index width, float* out) {
  for (Index j = 0; j < width; j += kLanes) {
    const Vector<kLanes> own = At<kLanes>(bias + j);
    for (Index at = j; at < rows * width; at += width) {
      const Vector<kLanes> sum = At<kLanes>(sums + at) + own;
      At<kLanes>(out + at) = sum < Vector<kLanes>{} ? slope * sum : sum;
    }
  }
}

// Fills the layer's `block` with the first hidden layer.
template <int kLanes>
CTD_INLINE void Enter(const Network& n, Forward<kLanes>& layer, Index row, Index rows) {
  layer.Apply(n.in + row * n.inputs, rows);
  Activate<kLanes>(layer.block, n.bias1, n.slope, rows, n.first, layer.block);
}

// `kept` is the second hidden layer. The first is cheaper to compute again than to keep.
struct Perceptron {
  Network network;
  const float* bias3;
  float *out, *kept;

  template <int kLanes>
  CTD_INLINE void Run() const {
    const Network n = network;
    Forward<kLanes> first(n.weights1, n.inputs, n.first), second(n.weights2, n.first, n.second);
    for (Index row = 0; row < n.rows; row += kBlockRows) {
      const Index rows = std::min(kBlockRows, n.rows - row);
      Enter(n, first, row, rows);
      second.Apply(first.block, rows);
      Activate<kLanes>(second.block, n.bias2, n.slope, rows, n.second, kept + row * n.second);
      for (Index i = row; i < row + rows; ++i) {
        Vector<kLanes> terms = {};
        for (Index j = 0; j < n.second; j += kLanes) terms += At<kLanes>(kept + i * n.second + j) * At<kLanes>(n.weights3 + j);
        float sum = *bias3;
        for (int lane = 0; lane < kLanes; ++lane) sum += terms[lane];
        out[i] = sum;
      }
    }
  }
};

struct PerceptronGradient {
  Network network;
  const float *kept, *by_out;
  float *by_in, *by_weights1, *by_bias1, *by_weights2, *by_bias2, *by_weights3, *by_bias3;

  template <int kLanes>
  CTD_INLINE void Run() const {
    const Network n = network;
    Forward<kLanes> again(n.weights1, n.inputs, n.first);
    Backward<kLanes> first(n.weights1, n.inputs, n.first, true), second(n.weights2, n.first, n.second, true);
    std::fill_n(by_bias1, n.first, 0.f);
    for (float* line : {by_bias2, by_weights3}) std::fill_n(line, n.second, 0.f);
    *by_bias3 = 0;
    for (Index row = 0; row < n.rows; row += kBlockRows) {
      const Index rows = std::min(kBlockRows, n.rows - row);
      Enter(n, again, row, rows);
      *by_bias3 += std::accumulate(by_out + row, by_out + row + rows, 0.f);
      ThroughSecond<kLanes>(n, kept + row * n.second, by_out + row, rows, second.block);
      second.ToWeights(again.block, rows);
      second.ToInputs(rows);
      ThroughFirst<kLanes>(n, again.block, second.by_block, rows, first.block);
      first.ToWeights(n.in + row * n.inputs, rows);
      first.ToInputs(rows);
      for (Index i = 0; i < rows; ++i)
        for (Index k = 0; k < n.inputs; ++k) by_in[(row + i) * n.inputs + k] = first.by_block[i * first.wide_in + k];
    }
    std::copy_n(+first.by_weights, n.inputs * n.first, by_weights1);
    std::copy_n(+second.by_weights, n.first * n.second, by_weights2);
  }

  template <int kLanes>
  CTD_INLINE void ThroughSecond(const Network n, const float* hidden, const float* given, Index rows, float* by_sums) const {
    for (Index j = 0; j < n.second; j += kLanes) {
      const Vector<kLanes> zero = {}, weights = At<kLanes>(n.weights3 + j), leaked = n.slope * weights;
      Vector<kLanes> by_weights = {}, by_bias = {};
      for (Index i = 0, at = j; i < rows; ++i, at += n.second) {
        const Vector<kLanes> value = At<kLanes>(hidden + at), passed = given[i] * (value > zero ? weights : leaked);
        by_weights += given[i] * value, by_bias += passed;
        At<kLanes>(by_sums + at) = passed;
      }
      At<kLanes>(by_weights3 + j) += by_weights;
      At<kLanes>(by_bias2 + j) += by_bias;
    }
  }

  template <int kLanes>
  CTD_INLINE void ThroughFirst(const Network n, const float* hidden, const float* given, Index rows, float* by_sums) const {
    for (Index j = 0; j < n.first; j += kLanes) {
      Vector<kLanes> by_bias = {};
      for (Index at = j; at < rows * n.first; at += n.first) {
        const Vector<kLanes> own = At<kLanes>(given + at);
        by_bias += At<kLanes>(by_sums + at) = At<kLanes>(hidden + at) > Vector<kLanes>{} ? own : n.slope * own;
      }
      At<kLanes>(by_bias1 + j) += by_bias;
    }
  }
};

}  // namespace ctd
