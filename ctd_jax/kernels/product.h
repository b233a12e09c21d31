// One register-tiled matrix product, which reads and writes through tables of offsets and so needs no patch buffer.
#pragma once

#include "dispatch.h"
#include "vectors.h"

namespace ctd {

constexpr Index kCachedFloats = 6144;  // So much of the right factor stays in the first-level cache.

// out[out_rows[i] + j] += the sum over k of left[left_rows[i] + left_terms[k]] * right[k * columns + j].
// Rows of `out` may overlap, unless they are overwritten. `columns` is a multiple of the vector's width or, if they are
// overwritten, at least that width.
struct Product {
  const float* left;
  const Index* left_rows;
  const Index* left_terms;
  const float* right;
  float* out;
  const Index* out_rows;
  Index rows, terms, columns;
  bool overwrite;
};

template <int kLanes, int kRows, int kVectors>
CTD_INLINE void MultiplyTile(const Product& p, const float* right, Index stride, Index row, Index column, Index first,
                             Index last) {
  Vector<kLanes> sums[kRows][kVectors];
  const float* left[kRows];
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
    left[i] = p.left + p.left_rows[std::min(row + i, p.rows - 1)];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) sums[i][j] = Vector<kLanes>{};
  }
  for (const Index *term = p.left_terms + first, *end = p.left_terms + last; term < end; ++term, right += stride) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const float value = left[i][*term];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) sums[i][j] += value * At<kLanes>(right + j * kLanes);
    }
  }
  const bool overwrite = p.overwrite && first == 0;
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
    if (row + i >= p.rows) break;
    float* out = p.out + p.out_rows[row + i] + column;
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j, out += kLanes) At<kLanes>(out) = overwrite ? sums[i][j] : At<kLanes>(out) + sums[i][j];
  }
}

// Returns how many columns it has done. A tall panel of the right factor is copied, or its rows would evict one another.
template <int kLanes, int kRows, int kVectors>
CTD_INLINE Index MultiplyTiles(const Product p, Index column) {
  constexpr Index kWidth = kLanes * kVectors;
  const Index parts = (p.terms * kWidth - 1) / kCachedFloats + 1, part = (p.terms - 1) / parts + 1;
  const bool copies = p.rows >= 8 * kRows && p.columns > kWidth && part * p.columns > kCachedFloats;
  alignas(64) float panel[kCachedFloats + kWidth];
  for (Index first = 0; first < p.terms; first += part) {
    const Index last = std::min(first + part, p.terms);
    const float* right = p.right + first * p.columns + column;
    for (Index k = 0; copies && k < last - first; ++k)
      for (Index j = 0; j < kWidth; j += kLanes) At<kLanes>(panel + k * kWidth + j) = At<kLanes>(right + k * p.columns + j);
    for (Index row = 0; row < p.rows; row += kRows)
      MultiplyTile<kLanes, kRows, kVectors>(p, copies ? panel : right, copies ? kWidth : p.columns, row, column, first, last);
  }
  return kWidth;
}

// Takes the widest tiles that fit the registers, of which there are 32 with 16 lanes and otherwise 16.
struct Multiplication {
  const Product& p;

  template <int kLanes>
  CTD_INLINE void Run() const {
    for (Index column = 0; column < p.columns;) {
      column = std::min(column, p.columns - kLanes);  // The last vector may do some columns again.
      const Index vectors = (p.columns - column) / kLanes;
      if (kLanes == 16 && vectors >= 4 && vectors != 5 && vectors != 6) column += MultiplyTiles<kLanes, 6, 4>(p, column);
      else if (kLanes == 16 && vectors >= 3) column += MultiplyTiles<kLanes, 8, 3>(p, column);
      else if (vectors >= 2) column += MultiplyTiles<kLanes, kLanes == 16 ? 8 : 6, 2>(p, column);
      else column += MultiplyTiles<kLanes, 8, 1>(p, column);
    }
  }
};

// All kernels share one compiled copy for each width.
template <int kLanes>
CTD_INLINE void Multiply(const Product& p) {
  Run(Multiplication{p}, kLanes);
}

}  // namespace ctd
