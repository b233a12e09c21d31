// The gates of an LSTM whose input is a token. Each row names one of the distinct states that came before it.
#pragma once

#include "gru.h"

namespace ctd {

// `sums` and `table` have four parts of `size` in each row: the input, forget, candidate and output gates.
struct Gates {
  Index rows, size;
  const float* cell;
  const std::int32_t *before, *tokens;
};

template <int kLanes>
CTD_INLINE Vector<kLanes> Tanh(Vector<kLanes> x) {
  return 2 * Sigmoid<kLanes>(2 * x) - 1;
}

// `size` is at least `kLanes`. A row's last vector overlaps the one before it, where `size` is no multiple of that.
// `kept` has five parts of `size` for each row: the four gates, and the new cell's tanh.
struct Lstm {
  Gates gates;
  const float *sums, *table;
  float *hidden, *cell, *kept;

  template <int kLanes>
  CTD_INLINE void Run() const {
    const Lstm l = *this;
    const Index size = gates.size;
    for (Index row = 0; row < gates.rows; ++row) {
      const float *own = l.sums + l.gates.before[row] * 4 * size, *added = l.table + l.gates.tokens[row] * 4 * size;
      const float* old = l.gates.cell + l.gates.before[row] * size;
      float* keep = l.kept + row * 5 * size;
      for (Index start = 0; start < size; start += kLanes) {
        const Index j = std::min(start, size - kLanes);
        Vector<kLanes> gate[4];
        for (int part = 0; part < 4; ++part) {
          const Vector<kLanes> sum = At<kLanes>(own + part * size + j) + At<kLanes>(added + part * size + j);
          At<kLanes>(keep + part * size + j) = gate[part] = part == 2 ? Tanh<kLanes>(sum) : Sigmoid<kLanes>(sum);
        }
        const Vector<kLanes> next = gate[1] * At<kLanes>(old + j) + gate[0] * gate[2], shown = Tanh<kLanes>(next);
        At<kLanes>(keep + 4 * size + j) = shown;
        At<kLanes>(l.cell + row * size + j) = next;
        At<kLanes>(l.hidden + row * size + j) = gate[3] * shown;
      }
    }
  }
};

struct LstmGradient {
  Gates gates;
  Index states, vocabulary;
  const float *kept, *by_hidden, *by_next;
  float *by_sums, *by_cell, *by_table;

  template <int kLanes>
  CTD_INLINE void Run() const {
    const LstmGradient l = *this;
    const Index size = gates.size;
    std::fill_n(by_sums, states * 4 * size, 0.f);
    std::fill_n(by_cell, states * size, 0.f);
    std::fill_n(by_table, vocabulary * 4 * size, 0.f);
    Vector<kLanes> unseen;  // Of the last vector, the lanes that the one before it did not have.
    for (int lane = 0; lane < kLanes; ++lane) unseen[lane] = lane >= (kLanes - size % kLanes) % kLanes;
    for (Index row = 0; row < gates.rows; ++row) {
      const Index before = l.gates.before[row];
      const float* keep = l.kept + row * 5 * size;
      for (Index start = 0; start < size; start += kLanes) {
        const Index j = std::min(start, size - kLanes);
        const Vector<kLanes> fresh = j == start ? Vector<kLanes>{} + 1 : unseen;
        const Vector<kLanes> input = At<kLanes>(keep + j), forget = At<kLanes>(keep + size + j);
        const Vector<kLanes> candidate = At<kLanes>(keep + 2 * size + j), output = At<kLanes>(keep + 3 * size + j);
        const Vector<kLanes> shown = At<kLanes>(keep + 4 * size + j);
        const Vector<kLanes> given = fresh * At<kLanes>(l.by_hidden + row * size + j);
        const Vector<kLanes> next =
            fresh * At<kLanes>(l.by_next + row * size + j) + given * output * (1 - shown * shown);
        const Vector<kLanes> by_gate[4] = {
            next * candidate * input * (1 - input),
            next * At<kLanes>(l.gates.cell + before * size + j) * forget * (1 - forget),
            next * input * (1 - candidate * candidate), given * shown * output * (1 - output)};
        for (int part = 0; part < 4; ++part) {
          At<kLanes>(l.by_sums + (before * 4 + part) * size + j) += by_gate[part];
          At<kLanes>(l.by_table + (l.gates.tokens[row] * 4 + part) * size + j) += by_gate[part];
        }
        At<kLanes>(l.by_cell + before * size + j) += next * forget;
      }
    }
  }
};

}  // namespace ctd
