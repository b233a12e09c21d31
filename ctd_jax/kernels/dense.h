// A layer's product with its weights, and that product's gradients. Each takes a block of rows at a time, within the cache.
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

}  // namespace ctd
