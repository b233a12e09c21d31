// The product of two small matrices of any shape, either of which may be stored transposed.
#pragma once

#include "product.h"

namespace ctd {

struct Matmul {
  const float *left, *right;
  float* out;
  Index rows, terms, columns;
  bool left_flipped, right_flipped;

  template <int kLanes>
  CTD_INLINE void Run() const {
    if (right_flipped && rows * (terms + columns) < terms * columns) {  // The transposed product has less to transpose.
      Floats flipped(rows * columns);
      Matmul{right, left, flipped, columns, terms, rows, false, !left_flipped}.Apply<kLanes>();
      return Transpose(flipped, columns, rows, out, columns);
    }
    Apply<kLanes>();
  }

  template <int kLanes>
  CTD_INLINE void Apply() const {
    const Index wide = std::max<Index>(columns, kLanes);
    const bool copied = right_flipped || wide > columns;
    Floats factor(copied ? terms * wide : 0), sums(wide > columns ? rows * wide : 0);
    if (right_flipped) Transpose(right, columns, terms, factor, wide);
    else if (copied) CopyRows(right, columns, factor, wide, terms, columns);
    const Offsets left_rows = Multiples(rows, left_flipped ? 1 : terms), out_rows = Multiples(rows, wide);
    const Offsets left_terms = Multiples(terms, left_flipped ? rows : 1);
    Multiply<kLanes>({left, left_rows.data(), left_terms.data(), copied ? factor : right, wide > columns ? sums : out,
                      out_rows.data(), rows, terms, wide, true});
    if (wide > columns) CopyRows(sums, wide, out, columns, rows, columns);
  }
};

}  // namespace ctd
