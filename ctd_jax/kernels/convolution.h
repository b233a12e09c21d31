// A direct convolution and its gradients. A few images at a time are activated, padded and multiplied within the cache,
// so the only large arrays are those of the maps before each norm.
#pragma once

#include "activation.h"

namespace ctd {

constexpr Index kGroupPixels = 96;  // Small maps go in groups with at least so many output pixels.

// What happens to the input before it is padded.
enum Entry : Index { kAsItIs = 0, kActivated = 1, kActivatedAndPooled = 2 };

struct Geometry {
  Maps in, out;
  Index size, stride, top, left, entry;

  Index pool() const { return entry == kActivatedAndPooled ? 2 : 1; }
  Index terms() const { return size * size * in.channels; }

  // Large enough for the input behind its padding, and for every patch.
  Maps Padded() const {
    return {std::min(in.count, (kGroupPixels - 1) / (out.height * out.width) + 1),
            std::max(top + in.height / pool(), (out.height - 1) * stride + size),
            std::max(left + in.width / pool(), (out.width - 1) * stride + size), in.channels};
  }
};

inline Offsets Multiples(Index count, Index step) {
  Offsets offsets(count);
  for (Index i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}

// A group of padded images, with the offsets of its patches and of the terms within a patch.
struct Group {
  Group(const Geometry& geometry, const float* gain, const float* shift)
      : g(geometry), shape(g.Padded()), images(shape.count * shape.image()), activation(g.in, gain, shift) {
    for (Index n = 0; n < shape.count; ++n)
      for (Index y = 0; y < g.out.height; ++y)
        for (Index x = 0; x < g.out.width; ++x)
          patches.push_back(n * shape.image() + g.stride * (y * shape.row() + x * shape.channels));
    for (Index y = 0; y < g.size; ++y)
      for (Index i = 0; i < g.size * shape.channels; ++i) terms.push_back(y * shape.row() + i);
  }

  Index RowAt(Index n, Index y) const { return n * shape.image() + (g.top + y) * shape.row() + g.left * shape.channels; }

  CTD_INLINE void Load(const float* in, Index count) {
    for (Index n = 0; n < count; ++n)
      for (Index y = 0; y < g.in.height / g.pool(); ++y) {
        const float* row = in + n * g.in.image() + y * g.pool() * g.in.row();
        if (g.entry == kAsItIs) std::copy_n(row, g.in.row(), images + RowAt(n, y));
        if (g.entry == kActivated) activation.Row(row, images + RowAt(n, y));
        if (g.entry == kActivatedAndPooled) activation.PooledRow(row, images + RowAt(n, y));
      }
  }

  CTD_INLINE void Unload(const float* in, const float* by_images, Index count, float* by_in) {
    for (Index n = 0; n < count; ++n) {
      for (Index y = 0; y < g.in.height / g.pool(); ++y) {
        const Index at = n * g.in.image() + y * g.pool() * g.in.row();
        const float* by_row = by_images + RowAt(n, y);
        if (g.entry == kAsItIs) std::copy_n(by_row, g.in.row(), by_in + at);
        if (g.entry == kActivated) activation.RowGradient(in + at, by_row, by_in + at);
        if (g.entry == kActivatedAndPooled) activation.PooledRowGradient(in + at, by_row, by_in + at);
      }
      const Index dropped = g.in.height % g.pool() * g.in.row();
      std::fill_n(by_in + (n + 1) * g.in.image() - dropped, dropped, 0.f);
    }
  }

  const Geometry g;
  const Maps shape;
  Floats images;
  Activation activation;
  Offsets patches, terms;
};

// Copies the first `columns` of each row, between matrices of different widths.
CTD_INLINE void CopyRows(const float* from, Index from_width, float* to, Index to_width, Index rows, Index columns) {
  for (Index i = 0; i < rows; ++i) std::copy_n(from + i * from_width, columns, to + i * to_width);
}

// Also gives each output channel's sum, and the sum of its squares.
struct Convolution {
  Geometry g;
  const float *in, *gain, *shift, *kernel;
  float *out, *sums, *squares;

  template <int kLanes>
  CTD_INLINE void Run() const {
    Group group(g, gain, shift);
    const Index channels = g.out.channels, wide = RoundUp(channels, kLanes), pixels = g.out.height * g.out.width;
    const Offsets places = Multiples(group.patches.size(), wide);
    Floats weights(g.terms() * wide), spare(wide > channels ? places.size() * wide : 0);
    Floats row_sums(g.out.row()), row_squares(g.out.row());
    CopyRows(kernel, channels, weights, wide, g.terms(), channels);
    for (Index n = 0; n < g.in.count; n += group.shape.count) {
      const Index count = std::min(group.shape.count, g.in.count - n);
      float* maps = out + n * g.out.image();
      group.Load(in + n * g.in.image(), count);
      Multiply<kLanes>({group.images, group.patches.data(), group.terms.data(), weights,
                        wide > channels ? +spare : maps, places.data(), count * pixels, g.terms(), wide, true});
      if (wide > channels) CopyRows(spare, wide, maps, channels, count * pixels, channels);
      for (Index y = 0; y < count * g.out.height; ++y) Tally(g.out.row(), maps + y * g.out.row(), row_sums, row_squares);
    }
    Fold(row_sums, g.out, sums);
    Fold(row_squares, g.out, squares);
  }

  static CTD_INLINE void Tally(Index size, const float* __restrict row, float* __restrict sums,
                               float* __restrict squares) {
    for (Index i = 0; i < size; ++i) sums[i] += row[i], squares[i] += row[i] * row[i];
  }
};

// `by_in` may be null, as for the pictures themselves.
struct ConvolutionGradient {
  Geometry g;
  const float *in, *gain, *shift, *kernel, *out, *by_out, *by_sums, *by_squares;
  float *by_in, *by_gain, *by_shift, *by_kernel;

  template <int kLanes>
  CTD_INLINE void Run() const {
    Group group(g, gain, shift);
    const Index channels = g.out.channels, wide = RoundUp(channels, kLanes), pixels = g.out.height * g.out.width;
    const Index run = g.size * g.in.channels, wide_run = RoundUp(run, kLanes);  // One row of a patch.
    const Offsets places = Multiples(group.patches.size(), wide), units = Multiples(channels, 1);
    const Offsets weight_rows = Multiples(g.terms(), wide);
    Floats by_maps(places.size() * wide), by_weights(g.terms() * wide), spare(g.out.row());
    Floats by_images(group.shape.count * group.shape.image()), transposed(by_in ? g.size * channels * wide_run : 0);
    Floats constant = Repeated(by_sums, g.out), slope = Repeated(by_squares, g.out);
    for (Index y = 0; by_in && y < g.size; ++y)
      for (Index first = 0; first < run; first += kLine)
        for (Index c = 0; c < channels; ++c)
          for (Index i = first; i < std::min(first + kLine, run); ++i)
            transposed[(y * channels + c) * wide_run + i] = kernel[(y * run + i) * channels + c];

    for (Index n = 0; n < g.in.count; n += group.shape.count) {
      const Index count = std::min(group.shape.count, g.in.count - n);
      for (Index y = 0; y < count * g.out.height; ++y) {
        const Index at = n * g.out.image() + y * g.out.row();
        float* row = by_maps + y * g.out.width * wide;
        Join(g.out.row(), out + at, by_out + at, constant, slope, wide > channels ? +spare : row);
        if (wide > channels) CopyRows(spare, channels, row, wide, g.out.width, channels);
      }
      group.Load(in + n * g.in.image(), count);
      Multiply<kLanes>({group.images, group.terms.data(), group.patches.data(), by_maps, by_weights,
                        weight_rows.data(), g.terms(), count * pixels, wide, false});
      if (!by_in) continue;
      std::fill_n(+by_images, count * group.shape.image(), 0.f);
      for (Index y = 0; y < g.size; ++y)
        Multiply<kLanes>({by_maps, places.data(), units.data(), transposed + y * channels * wide_run,
                          by_images + y * group.shape.row(), group.patches.data(), count * pixels, channels, wide_run,
                          false});
      group.Unload(in + n * g.in.image(), by_images, count, by_in + n * g.in.image());
    }
    CopyRows(by_weights, wide, by_kernel, channels, g.terms(), channels);
    group.activation.Totals(by_gain, by_shift);
  }

  // Adds what reaches the maps through their sums and squares.
  static CTD_INLINE void Join(Index size, const float* __restrict maps, const float* __restrict by_maps,
                              const float* __restrict by_sums, const float* __restrict by_squares,
                              float* __restrict joined) {
    for (Index i = 0; i < size; ++i) joined[i] = by_maps[i] + by_sums[i] + 2 * by_squares[i] * maps[i];
  }
};

}  // namespace ctd
