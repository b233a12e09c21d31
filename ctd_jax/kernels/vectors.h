// Vectors of floats, and the small operations on them and on matrices that the kernels share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <new>
#include <numeric>
#include <vector>

// Inlined into a caller that names an instruction set, a function is compiled for that set.
#define CTD_INLINE inline __attribute__((always_inline))

namespace ctd {

using Index = std::int64_t;
using Offsets = std::vector<Index>;

constexpr Index kLine = 16;  // Floats in a cache line, and in the widest vector.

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

template <int kLanes>
struct VectorOf {
  typedef float Type __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
  typedef std::uint32_t Bits __attribute__((vector_size(4 * kLanes)));
};

template <int kLanes>
using Vector = typename VectorOf<kLanes>::Type;

template <int kLanes>
CTD_INLINE Vector<kLanes>& At(float* values) {
  return *reinterpret_cast<Vector<kLanes>*>(values);
}

template <int kLanes>
CTD_INLINE Vector<kLanes> At(const float* values) {
  return *reinterpret_cast<const Vector<kLanes>*>(values);
}

// Both pass NaN on, so that a seed which diverges is seen to.
template <class Value>
CTD_INLINE Value Relu(Value value) {
  return value < Value{} ? Value{} : value;
}

template <class Value>
CTD_INLINE Value Larger(Value one, Value other) {
  return (one >= other ? one : other) + 0 * one;
}

inline Offsets Multiples(Index count, Index step) {
  Offsets offsets(count);
  for (Index i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}

// Copies the first `columns` of each row, between matrices of different widths.
CTD_INLINE void CopyRows(const float* from, Index from_width, float* to, Index to_width, Index rows, Index columns) {
  for (Index i = 0; i < rows; ++i) std::copy_n(from + i * from_width, columns, to + i * to_width);
}

CTD_INLINE void Transpose(const float* from, Index rows, Index columns, float* to, Index to_width) {
  for (Index first = 0; first < rows; first += kLine)
    for (Index j = 0; j < columns; ++j)
      for (Index i = first; i < std::min(first + kLine, rows); ++i) to[j * to_width + i] = from[i * columns + j];
}

}  // namespace ctd
