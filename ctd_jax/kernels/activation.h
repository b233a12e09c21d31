// ReLU of maps times a gain plus a shift, with each kind of pooling and its gradient. Maps are [height, width, channels].
#pragma once

#include "product.h"

namespace ctd {

struct Maps {
  Index count, height, width, channels;
  Index row() const { return width * channels; }
  Index image() const { return height * row(); }
};

// A value for each channel, repeated along a row, so that a loop over the row is long and flat.
inline Floats Repeated(const float* values, const Maps& maps) {
  Floats row(maps.row());
  for (Index x = 0; x < maps.width; ++x) std::copy_n(values, maps.channels, row + x * maps.channels);
  return row;
}

// Adds up such a row for each channel.
inline void Fold(const float* row, const Maps& maps, float* totals) {
  for (Index c = 0; c < maps.channels; ++c) {
    double total = 0;
    for (Index x = 0; x < maps.width; ++x) total += row[x * maps.channels + c];
    totals[c] = total;
  }
}

// Both pass NaN on, so that a seed which diverges is seen to.
CTD_INLINE float Relu(float value) { return value < 0 ? 0 : value; }
CTD_INLINE float Larger(float one, float other) { return (one >= other) | (one != one) ? one : other; }

class Activation {
 public:
  Activation(const Maps& maps, const float* gain, const float* shift)
      : maps_(maps),
        gain_(Repeated(gain, maps)),
        shift_(Repeated(shift, maps)),
        by_gain_(maps.row()),
        by_shift_(maps.row()),
        rows_(2 * maps.row()) {}

  CTD_INLINE void Row(const float* __restrict in, float* __restrict out) {
    const float *__restrict gain = gain_, *__restrict shift = shift_;
    for (Index i = 0, size = maps_.row(); i < size; ++i) out[i] = Relu(in[i] * gain[i] + shift[i]);
  }

  CTD_INLINE void RowGradient(const float* in, const float* by_out, float* by_in) {
    Chain(maps_.row(), in, gain_, shift_, by_out, by_in, by_gain_, by_shift_);
  }

  // The maxima of the 2x2 cells of two rows.
  CTD_INLINE void PooledRow(const float* in, float* __restrict out) {
    const Index size = maps_.row(), step = maps_.channels;
    for (Index y = 0; y < 2; ++y) Row(in + y * size, rows_ + y * size);
    const float *__restrict top = rows_, *__restrict low = rows_ + size;
    for (Index x = 0; x < maps_.width / 2; ++x, top += 2 * step, low += 2 * step, out += step)
      for (Index c = 0; c < step; ++c) out[c] = Larger(Larger(top[c], low[c]), Larger(top[c + step], low[c + step]));
  }

  // Of equal values, the left one and then the upper one takes the gradient. An odd last column gets none.
  CTD_INLINE void PooledRowGradient(const float* in, const float* by_out, float* by_in) {
    const Index size = maps_.row(), step = maps_.channels;
    for (Index y = 0; y < 2; ++y) Row(in + y * size, rows_ + y * size);
    float *top = rows_, *low = rows_ + size;
    for (Index x = 0; x < maps_.width / 2; ++x, top += 2 * step, low += 2 * step)
      Route(step, by_out + x * step, top, low, top + step, low + step);
    for (float* rest : {top, low}) std::fill_n(rest, maps_.width % 2 * step, 0.f);
    for (Index y = 0; y < 2; ++y) RowGradient(in + y * size, rows_ + y * size, by_in + y * size);
  }

  void Totals(float* by_gain, float* by_shift) {
    Fold(by_gain_, maps_, by_gain);
    Fold(by_shift_, maps_, by_shift);
  }

 private:
  static CTD_INLINE void Chain(Index size, const float* __restrict in, const float* __restrict gain,
                               const float* __restrict shift, const float* __restrict by_out, float* __restrict by_in,
                               float* __restrict by_gain, float* __restrict by_shift) {
    for (Index i = 0; i < size; ++i) {
      const float given = by_out[i], passed = in[i] * gain[i] + shift[i] > 0 ? given : 0;
      by_in[i] = passed * gain[i];
      by_gain[i] += passed * in[i];
      by_shift[i] += passed;
    }
  }

  // Replaces a cell's four values with their gradients.
  static CTD_INLINE void Route(Index size, const float* __restrict by_out, float* __restrict a, float* __restrict b,
                               float* __restrict c, float* __restrict d) {
    for (Index i = 0; i < size; ++i) {
      const float given = by_out[i], left = Larger(a[i], b[i]) >= Larger(c[i], d[i]) ? given : 0, right = given - left;
      a[i] = a[i] >= b[i] ? left : 0;
      b[i] = left - a[i];
      c[i] = c[i] >= d[i] ? right : 0;
      d[i] = right - c[i];
    }
  }

  Maps maps_;
  Floats gain_, shift_, by_gain_, by_shift_, rows_;
};

// For each image, 1 + width + height values a channel: the maximum, each column's mean and each row's.
struct Summary {
  Maps maps;
  const float *in, *gain, *shift;
  float* out;

  template <int>
  CTD_INLINE void Run() const {
    const Index step = maps.channels, size = maps.row();
    const float down = 1.f / maps.height, across = 1.f / maps.width;
    Activation activation(maps, gain, shift);
    Floats row(size), peaks(size);
    for (Index n = 0; n < maps.count; ++n) {
      float *peak = out + n * (1 + maps.width + maps.height) * step, *columns = peak + step, *rows = columns + size;
      std::fill(peak, rows + maps.height * step, 0.f);
      std::fill_n(+peaks, size, 0.f);
      for (Index y = 0; y < maps.height; ++y, rows += step) {
        activation.Row(in + n * maps.image() + y * size, row);
        Raise(size, row, peaks);
        Add(size, row, down, columns);
        for (Index x = 0; x < size; x += step) Add(step, row + x, across, rows);
      }
      for (Index x = 0; x < size; x += step) Raise(step, peaks + x, peak);
    }
  }

  static CTD_INLINE void Raise(Index size, const float* __restrict values, float* __restrict peaks) {
    for (Index i = 0; i < size; ++i) peaks[i] = Larger(peaks[i], values[i]);
  }

  static CTD_INLINE void Add(Index size, const float* __restrict values, float weight, float* __restrict sums) {
    for (Index i = 0; i < size; ++i) sums[i] += weight * values[i];
  }
};

// Places that tie for the maximum share its gradient.
struct SummaryGradient {
  Maps maps;
  const float *in, *gain, *shift, *by_out;
  float *by_in, *by_gain, *by_shift;

  template <int>
  CTD_INLINE void Run() const {
    const Index step = maps.channels, size = maps.row();
    Activation activation(maps, gain, shift);
    Floats image(maps.image()), peaks(size), shares(size), peak(step), ties(step);
    for (Index n = 0; n < maps.count; ++n) {
      const float* by_peak = by_out + n * (1 + maps.width + maps.height) * step;
      for (float* row : {+peaks, +shares}) std::fill_n(row, size, 0.f);
      for (float* cell : {+peak, +ties}) std::fill_n(cell, step, 0.f);
      for (Index y = 0; y < maps.image(); y += size) {
        activation.Row(in + n * maps.image() + y, image + y);
        Summary::Raise(size, image + y, peaks);
      }
      for (Index x = 0; x < size; x += step) Summary::Raise(step, peaks + x, peak);
      for (Index x = 0; x < size; x += step) std::copy_n(+peak, step, peaks + x);
      for (Index y = 0; y < maps.image(); y += size) CountTies(size, image + y, peaks, shares);
      for (Index x = 0; x < size; x += step) Summary::Add(step, shares + x, 1, ties);
      for (Index c = 0; c < step; ++c) ties[c] = by_peak[c] / ties[c];
      const float *by_columns = by_peak + step, *by_rows = by_columns + size;
      for (Index y = 0; y < maps.image(); y += size, by_rows += step) {
        for (Index x = 0; x < size; x += step) Spread(peak, ties, by_columns + x, by_rows, image + y + x);
        activation.RowGradient(in + n * maps.image() + y, image + y, by_in + n * maps.image() + y);
      }
    }
    activation.Totals(by_gain, by_shift);
  }

  static CTD_INLINE void CountTies(Index size, const float* __restrict values, const float* __restrict peaks,
                                   float* __restrict counts) {
    for (Index i = 0; i < size; ++i) counts[i] += values[i] == peaks[i] ? 1.f : 0.f;
  }

  // Replaces one place's values with their gradients.
  CTD_INLINE void Spread(const float* __restrict peak, const float* __restrict share, const float* __restrict by_column,
                         const float* __restrict by_row, float* __restrict values) const {
    const float down = 1.f / maps.height, across = 1.f / maps.width;
    for (Index c = 0, size = maps.channels; c < size; ++c) {
      const float own = share[c];
      values[c] = (values[c] == peak[c] ? own : 0) + down * by_column[c] + across * by_row[c];
    }
  }
};

}  // namespace ctd
