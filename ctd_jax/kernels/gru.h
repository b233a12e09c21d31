// One step of a GRU whose input is a token. A table has what each token adds to the gates: reset, update, candidate.
#pragma once

#include "dense.h"

namespace ctd {

// Is 1 / (1 + exp(-x)). exp(-x) is a power of two times a short series.
template <int kLanes>
CTD_INLINE Vector<kLanes> Sigmoid(Vector<kLanes> x) {
  using Bits = typename VectorOf<kLanes>::Bits;
  constexpr float kRounder = 12582912 + 127;  // Adding it leaves the biased exponent in the lowest bits.
  const Vector<kLanes> limit = Vector<kLanes>{} + 80;
  x = x > limit ? limit : x;
  x = x < -limit ? -limit : x;
  const Vector<kLanes> shifted = x * -1.44269504f + kRounder, rest = (kRounder - shifted) * 0.693147181f - x;
  Vector<kLanes> series = rest * (1.f / 720) + 1.f / 120;
  for (const float term : {1.f / 24, 1.f / 6, 1.f / 2, 1.f, 1.f}) series = series * rest + term;
  return 1 / (1 + series * (Vector<kLanes>)((Bits)shifted << 23));
}

// `size` is a multiple of `kLine`. `weights` is `[size, 3 * size]`.
struct Cell {
  Index rows, size;
  const float* state;
  const std::int32_t* tokens;
  const float* weights;
};

// `gates` keeps four parts of `size` for each row: the three gates, and the state's share of the candidate.
struct Gru {
  Cell cell;
  const float *table, *bias;
  float *out, *gates;

  template <int kLanes>
  CTD_INLINE void Run() const {
    const Gru g = *this;
    const Index size = cell.size;
    Forward<kLanes> product(cell.weights, size, 3 * size);
    for (Index first = 0; first < cell.rows; first += kBlockRows) {
      const Index rows = std::min(kBlockRows, cell.rows - first);
      product.Apply(cell.state + first * size, rows);
      for (Index row = first; row < first + rows; ++row) {
        const float *sums = product.block + (row - first) * 3 * size, *added = g.table + g.cell.tokens[row] * 3 * size;
        float* kept = g.gates + row * 4 * size;
        for (Index j = 0; j < 2 * size; j += kLanes)
          At<kLanes>(kept + j) = Sigmoid<kLanes>(At<kLanes>(sums + j) + At<kLanes>(added + j));
        for (Index j = 0; j < size; j += kLanes) {
          const Vector<kLanes> share = At<kLanes>(sums + 2 * size + j) + At<kLanes>(g.bias + j);
          const Vector<kLanes> candidate =
              2 * Sigmoid<kLanes>(2 * (At<kLanes>(added + 2 * size + j) + At<kLanes>(kept + j) * share)) - 1;
          At<kLanes>(kept + 2 * size + j) = candidate;
          At<kLanes>(kept + 3 * size + j) = share;
          At<kLanes>(g.out + row * size + j) =
              candidate + At<kLanes>(kept + size + j) * (At<kLanes>(g.cell.state + row * size + j) - candidate);
        }
      }
    }
  }
};

struct GruGradient {
  Cell cell;
  Index vocabulary;
  const float *gates, *by_out;
  float *by_state, *by_table, *by_weights, *by_bias;

  template <int kLanes>
  CTD_INLINE void Run() const {
    const GruGradient g = *this;
    const Index size = cell.size;
    Backward<kLanes> product(cell.weights, size, 3 * size, true);
    std::fill_n(by_table, vocabulary * 3 * size, 0.f);
    std::fill_n(by_bias, size, 0.f);
    for (Index first = 0; first < cell.rows; first += kBlockRows) {
      const Index rows = std::min(kBlockRows, cell.rows - first);
      for (Index row = first; row < first + rows; ++row)
        g.ThroughGates<kLanes>(row, product.block + (row - first) * 3 * size);
      product.ToWeights(cell.state + first * size, rows);
      product.ToInputs(rows);
      for (Index j = 0; j < rows * size; j += kLanes)
        At<kLanes>(g.by_state + first * size + j) += At<kLanes>(product.by_block + j);
    }
    std::copy_n(+product.by_weights, size * 3 * size, by_weights);
  }

  template <int kLanes>
  CTD_INLINE void ThroughGates(Index row, float* by_sums) const {
    const Index size = cell.size;
    const float* kept = gates + row * 4 * size;
    float* by_added = by_table + cell.tokens[row] * 3 * size;
    for (Index j = 0, at = row * size; j < size; j += kLanes, at += kLanes) {
      const Vector<kLanes> reset = At<kLanes>(kept + j), update = At<kLanes>(kept + size + j);
      const Vector<kLanes> candidate = At<kLanes>(kept + 2 * size + j), given = At<kLanes>(by_out + at);
      const Vector<kLanes> by_candidate = given * (1 - update) * (1 - candidate * candidate);
      const Vector<kLanes> by_reset = by_candidate * At<kLanes>(kept + 3 * size + j) * reset * (1 - reset);
      const Vector<kLanes> by_update = given * (At<kLanes>(cell.state + at) - candidate) * update * (1 - update);
      At<kLanes>(by_sums + j) = by_reset;
      At<kLanes>(by_sums + size + j) = by_update;
      At<kLanes>(by_sums + 2 * size + j) = by_candidate * reset;
      At<kLanes>(by_added + j) += by_reset;
      At<kLanes>(by_added + size + j) += by_update;
      At<kLanes>(by_added + 2 * size + j) += by_candidate;
      At<kLanes>(by_bias + j) += by_candidate * reset;
      At<kLanes>(by_state + at) = given * update;
    }
  }
};

}  // namespace ctd
