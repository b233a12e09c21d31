// One step of Adam or Muon on one array of parameters, and the clipping of gradients. optimisers.py has the plain forms.
#pragma once

#include <cmath>

#include "matmul.h"

namespace ctd {

// Four Newton-Schulz steps, each of which multiplies a tall matrix X by a polynomial of X'X. They are taken on the small
// matrix X'X, and X is multiplied once.
template <int kLanes>
CTD_INLINE void Orthogonalise(float* values, Index rows, Index columns, float* out) {
  constexpr float kTerms[] = {3.4445, -4.7750, 2.0315};
  const bool tall = rows >= columns;
  const Index side = tall ? columns : rows, size = side * side;
  Floats room(4 * RoundUp(size, kLine));
  float *gram = room, *step = gram + RoundUp(size, kLine), *total = step + RoundUp(size, kLine),
        *spare = total + RoundUp(size, kLine);
  Matmul{values, values, gram, side, tall ? rows : columns, side, tall, !tall}.Run<kLanes>();
  float squares = 0;
  for (Index i = 0; i < side; ++i) squares += gram[i * side + i];
  const float scale = 1 / (std::sqrt(squares) + 1e-8f);
  for (Index i = 0; i < size; ++i) gram[i] = gram[i] * scale * scale;
  for (int turn = 0; turn < 4; ++turn) {
    Matmul{gram, gram, step, side, side, side}.Run<kLanes>();
    for (Index i = 0; i < size; ++i) step[i] = kTerms[1] * gram[i] + kTerms[2] * step[i];
    for (Index i = 0; i < side; ++i) step[i * side + i] += kTerms[0];
    if (turn) Matmul{total, step, spare, side, side, side}.Run<kLanes>(), std::swap(total, spare);
    else for (Index i = 0; i < size; ++i) total[i] = scale * step[i];
    if (turn == 3) break;
    Matmul{gram, step, spare, side, side, side}.Run<kLanes>();
    Matmul{step, spare, gram, side, side, side}.Run<kLanes>();
  }
  (tall ? Matmul{values, total, out, rows, side, side} : Matmul{total, values, out, side, side, columns, true}).Run<kLanes>();
}

// Changes the parameters and both moments in place. `columns` is 0 for Adam, and for Muon the matrix's last side.
struct OptimiserStep {
  float *params, *mean, *square;
  const float* gradient;
  Index size, columns, count;  // `count` includes this step.
  float rate, decay;

  template <int kLanes>
  CTD_INLINE void Run() const {
    float *__restrict p = params, *__restrict m = mean, *__restrict v = square;
    const float* __restrict g = gradient;
    const float kept = 1 - rate * decay, step = rate, first = Unbiasing(0.9, count), second = Unbiasing(0.999, count);
    for (Index i = 0, n = size; i < n; ++i) m[i] = 0.9f * m[i] + 0.1f * g[i], v[i] = 0.999f * v[i] + 0.001f * g[i] * g[i];
    if (!columns) {
      for (Index i = 0, n = size; i < n; ++i) p[i] = kept * p[i] - step * first * m[i] / (std::sqrt(second * v[i]) + 1e-8f);
      return;
    }
    Floats ahead(size), update(size);
    float *__restrict a = ahead, *__restrict u = update;
    const float of_mean = 0.9f * Unbiasing(0.9, count + 1), stride = step * 0.3f * std::sqrt(std::max(columns, size / columns));
    for (Index i = 0, n = size; i < n; ++i) a[i] = of_mean * m[i] + 0.1f * first * g[i];
    Orthogonalise<kLanes>(ahead, size / columns, columns, update);
    for (Index i = 0, n = size; i < n; ++i) p[i] = kept * p[i] - stride * u[i];
  }

  static float Unbiasing(double decay, Index count) { return 1 / (1 - std::pow(decay, count)); }
};

struct Span {
  float* values;
  Index size;
};

// Scales arrays in place, so that their joint norm is at most `limit`.
struct Clipping {
  std::vector<Span> arrays;
  float limit;

  template <int kLanes>
  CTD_INLINE void Run() const {
    float squares = 0;
    for (const auto [values, size] : arrays) {
      Vector<kLanes> sums = {};
      Index i = 0;
      for (; i + kLanes <= size; i += kLanes) sums += At<kLanes>(values + i) * At<kLanes>(values + i);
      for (; i < size; ++i) squares += values[i] * values[i];
      for (int lane = 0; lane < kLanes; ++lane) squares += sums[lane];
    }
    const float norm = std::sqrt(squares), scale = limit / norm;
    if (norm < limit) return;
    for (const auto [values, size] : arrays)
      for (Index i = 0; i < size; ++i) values[i] *= scale;
  }
};

}  // namespace ctd
