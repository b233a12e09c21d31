// A small linear layer with its bias and a leaky ReLU. It takes a block of rows at a time, within the cache.
#pragma once

#include "product.h"

namespace ctd {

constexpr Index kBlockRows = 48;

// `[inputs, outputs]` weights as the right factor of a product, beside the offsets that a block of rows needs.
template <int kLanes>
struct Weights {
  Weights(const float* values, Index inputs, Index outputs)
      : values(values),
        inputs(inputs),
        outputs(outputs),
        wide(RoundUp(outputs, kLanes)),
        block(kBlockRows * wide),
        units(Multiples(std::max(inputs, outputs), 1)),
        in_rows(Multiples(kBlockRows, inputs)),
        wide_rows(Multiples(std::max(kBlockRows, inputs), wide)) {}

  const float* values;
  const Index inputs, outputs, wide;
  Floats block;  // The outputs of a block of rows, or their gradients. Its rows are `wide` apart.
  const Offsets units, in_rows, wide_rows;
};

template <int kLanes>
struct Forward : Weights<kLanes> {
  CTD_INLINE Forward(const float* values, Index inputs, Index outputs)
      : Weights<kLanes>(values, inputs, outputs), padded(this->wide > outputs ? inputs * this->wide : 0) {
    if (this->wide == outputs) return;
    CopyRows(values, outputs, padded, this->wide, inputs, outputs);
    this->values = padded;
  }

  // Fills `block`.
  CTD_INLINE void Apply(const float* in, Index rows) {
    Multiply<kLanes>({in, this->in_rows.data(), this->units.data(), this->values, this->block, this->wide_rows.data(),
                      rows, this->inputs, this->wide, true});
  }

  Floats padded;
};

template <int kLanes>
struct Backward : Weights<kLanes> {
  CTD_INLINE Backward(const float* values, Index inputs, Index outputs, bool to_inputs)
      : Weights<kLanes>(values, inputs, outputs),
        wide_in(RoundUp(inputs, kLanes)),
        by_weights(inputs * this->wide),
        transposed(to_inputs ? outputs * wide_in : 0),
        by_block(kBlockRows * wide_in),
        by_rows(Multiples(kBlockRows, wide_in)) {
    if (to_inputs) Transpose(values, inputs, outputs, transposed, wide_in);
  }

  // Both read `block`. The first adds to `by_weights`, and the second fills `by_block`.
  CTD_INLINE void ToWeights(const float* in, Index rows) {
    Multiply<kLanes>({in, this->units.data(), this->in_rows.data(), this->block, by_weights, this->wide_rows.data(),
                      this->inputs, rows, this->wide, false});
  }

  CTD_INLINE void ToInputs(Index rows) {
    Multiply<kLanes>({this->block, this->wide_rows.data(), this->units.data(), transposed, by_block, by_rows.data(), rows,
                      this->outputs, wide_in, true});
  }

  const Index wide_in;
  Floats by_weights, transposed, by_block;
  const Offsets by_rows;
};

struct Layer {
  Index rows, inputs, outputs;
  const float *in, *weights;
  float slope;  // Below zero: 0 for ReLU, and 1 for a linear layer. It is not negative.
};

struct Dense {
  Layer layer;
  const float* bias;
  float* out;

  template <int kLanes>
  CTD_INLINE void Run() const {
    const Layer l = layer;
    Forward<kLanes> product(l.weights, l.inputs, l.outputs);
    for (Index first = 0; first < l.rows; first += kBlockRows) {
      const Index rows = std::min(kBlockRows, l.rows - first);
      product.Apply(l.in + first * l.inputs, rows);
      for (Index i = 0; i < rows; ++i) {
        const float *__restrict sums = product.block + i * product.wide, *__restrict own = bias;
        float* __restrict row = out + (first + i) * l.outputs;
        for (Index j = 0; j < l.outputs; ++j) {
          const float sum = sums[j] + own[j];
          row[j] = sum < 0 ? l.slope * sum : sum;
        }
      }
    }
  }
};

// `by_in` may be null.
struct DenseGradient {
  Layer layer;
  const float *out, *by_out;
  float *by_in, *by_weights, *by_bias;

  template <int kLanes>
  CTD_INLINE void Run() const {
    const Layer l = layer;
    Backward<kLanes> product(l.weights, l.inputs, l.outputs, by_in);
    std::fill_n(by_bias, l.outputs, 0.f);
    for (Index first = 0; first < l.rows; first += kBlockRows) {
      const Index rows = std::min(kBlockRows, l.rows - first);
      for (Index i = 0, at = first * l.outputs; i < rows; ++i, at += l.outputs)
        Pass(l, out + at, by_out + at, product.block + i * product.wide, by_bias);
      product.ToWeights(l.in + first * l.inputs, rows);
      if (!by_in) continue;
      product.ToInputs(rows);
      CopyRows(product.by_block, product.wide_in, by_in + first * l.inputs, l.inputs, rows, l.inputs);
    }
    CopyRows(product.by_weights, product.wide, by_weights, l.outputs, l.inputs, l.outputs);
  }

  static CTD_INLINE void Pass(const Layer l, const float* __restrict out, const float* __restrict by_out,
                              float* __restrict passed, float* __restrict by_bias) {
    for (Index j = 0; j < l.outputs; ++j) {
      const float given = by_out[j];
      by_bias[j] += passed[j] = out[j] > 0 ? given : l.slope * given;
    }
  }
};

}  // namespace ctd
