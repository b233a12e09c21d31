// One register-tiled matrix product, which reads and writes through tables of offsets and so needs no patch buffer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <new>
#include <vector>

// Inlined into a caller that names an instruction set, a function is compiled for that set.
#define CTD_INLINE inline __attribute__((always_inline))

namespace ctd {

using Index = std::int64_t;
using Offsets = std::vector<Index>;

constexpr Index kLine = 16;           // Floats in a cache line, and in the widest vector.
constexpr Index kCachedFloats = 6144;  // So much of the right factor stays in the first-level cache.

constexpr Index RoundUp(Index number, Index unit) { return (number + unit - 1) / unit * unit; }

// Zeroed floats that begin on a cache line, with one line to spare.
class Floats {
 public:
  explicit Floats(Index count) : lines_(count / kLine + 2) {}
  operator float*() { return lines_.data()->values; }

 private:
  struct alignas(64) Line {
    float values[kLine];
  };
  std::vector<Line> lines_;
};

// out[out_rows[i] + j] += the sum over k of left[left_rows[i] + left_terms[k]] * right[k * columns + j].
// `columns` is a multiple of the vector's width. Rows of `out` may overlap, unless they are overwritten.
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

template <int kLanes>
struct VectorOf {
  typedef float Type __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
};

template <int kLanes, int kRows, int kVectors>
CTD_INLINE void MultiplyTile(const Product& p, Index row, Index column, Index first, Index last) {
  using Vector = typename VectorOf<kLanes>::Type;
  Vector sums[kRows][kVectors];
  const float* left[kRows];
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
    left[i] = p.left + p.left_rows[std::min(row + i, p.rows - 1)];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) sums[i][j] = Vector{};
  }
  const float* right = p.right + first * p.columns + column;
  for (const Index *term = p.left_terms + first, *end = p.left_terms + last; term < end; ++term, right += p.columns) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const float value = left[i][*term];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) sums[i][j] += value * reinterpret_cast<const Vector*>(right)[j];
    }
  }
  const bool overwrite = p.overwrite && first == 0;
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
    if (row + i >= p.rows) break;
    Vector* out = reinterpret_cast<Vector*>(p.out + p.out_rows[row + i] + column);
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) out[j] = overwrite ? sums[i][j] : out[j] + sums[i][j];
  }
}

template <int kLanes, int kRows, int kVectors>
CTD_INLINE void MultiplyTiles(const Product p) {
  const Index parts = (p.terms * kLanes * kVectors - 1) / kCachedFloats + 1, part = (p.terms - 1) / parts + 1;
  for (Index column = 0; column < p.columns; column += kLanes * kVectors)
    for (Index first = 0; first < p.terms; first += part)
      for (Index row = 0; row < p.rows; row += kRows)
        MultiplyTile<kLanes, kRows, kVectors>(p, row, column, first, std::min(first + part, p.terms));
}

// Takes the widest tile that divides the columns and fits the registers: 32 with 16 lanes, and otherwise 16.
template <int kLanes>
CTD_INLINE void Multiply(const Product& p) {
  const Index vectors = p.columns / kLanes;
  if constexpr (kLanes == 16) {
    if (vectors % 4 == 0) return MultiplyTiles<kLanes, 6, 4>(p);
    if (vectors % 3 == 0) return MultiplyTiles<kLanes, 8, 3>(p);
  }
  if (vectors % 2 == 0) return MultiplyTiles<kLanes, kLanes == 16 ? 8 : 6, 2>(p);
  MultiplyTiles<kLanes, 8, 1>(p);
}

}  // namespace ctd
