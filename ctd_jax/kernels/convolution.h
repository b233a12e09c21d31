// A direct convolution and its gradients. A few images at a time are activated, padded and multiplied within the cache,
// so the only large arrays are the tables before each norm. All blank patches are computed as one.
#pragma once

#include "product.h"
#include "table.h"

namespace ctd {

constexpr Index kGroupPatches = 96;    // A group takes images until it has so many patches,
constexpr Index kGroupFloats = 65536;  // or until they would take more room than this.

// What the input is. Pictures have no places, gain or shift, and a pixel of zeros is blank.
enum Entry : Index { kPictures = 0, kActivated = 1, kActivatedAndPooled = 2 };

struct Geometry {
  Maps in, out;
  Index size, stride, top, left, entry;

  Index pool() const { return entry == kActivatedAndPooled ? 2 : 1; }
  Index terms() const { return size * size * in.channels; }

  // A group's images, each large enough for the input behind its padding, and for every patch.
  Maps Padded() const {
    Maps padded{1, std::max(top + in.height / pool(), (out.height - 1) * stride + size),
                std::max(left + in.width / pool(), (out.width - 1) * stride + size), in.channels};
    padded.count = std::clamp<Index>(kGroupFloats / padded.image(), 1, in.count);
    return padded;
  }
};

// Gives each output pixel its row: 0 if its patch is blank, and otherwise the next. A table's padding is not blank.
CTD_INLINE void NumberPatches(const Geometry g, const Activated& in, Place* places) {
  const bool pictures = g.entry == kPictures;
  const Place* values = pictures ? reinterpret_cast<const Place*>(in.rows) : in.places;
  const Index pool = g.pool(), depth = pictures ? g.in.channels : 1, size = g.size * pool, step = g.stride * pool * depth;
  const Index height = g.in.height / pool * pool, used = g.in.width / pool * pool * depth;
  std::vector<std::int32_t> marks(g.Padded().width * pool * depth, !pictures);
  Place next = 1, *__restrict inner = marks.data() + g.left * pool * depth;
  for (Index n = 0; n < g.in.count; ++n)
    for (Index y = 0; y < g.out.height; ++y) {
      const Index first = (y * g.stride - g.top) * pool;
      const Place padded = !pictures && (first < 0 || first + size > height);
      std::fill_n(inner, used, 0);
      for (Index row = std::max<Index>(first, 0); row < std::min(first + size, height); ++row) {
        const Place* __restrict line = values + (n * g.in.height + row) * g.in.width * depth;
        for (Index i = 0; i < used; ++i) inner[i] |= line[i];
      }
      for (Index x = 0; x < g.out.width; ++x) {
        Place any = padded;
        for (Index i = 0; i < size * depth; ++i) any |= marks[x * step + i];
        *places++ = any ? next : 0;
        next += any != 0;
      }
    }
}

// Goes through the images in groups. Each is padded, with the offsets of its patches and of the terms within a patch.
// The blank patch lies behind the images, and is the first group's first.
template <int kLanes>
struct Groups {
  CTD_INLINE Groups(const Geometry& geometry, const Activated& input, const Place* out_places)
      : g(geometry),
        in(input),
        places(out_places),
        shape(g.Padded()),
        blank(shape.count * shape.image()),
        images(blank + g.size * shape.row()),
        blanks(g.size * g.size * g.pool() * g.pool()),
        out_rows(Multiples(kGroupPatches + g.out.pixels(), g.out.channels)) {
    for (Index y = 0; y < g.size; ++y)
      for (Index i = 0; i < g.size * shape.channels; ++i) terms.push_back(y * shape.row() + i);
    const Index side = g.size * g.pool();
    if (g.entry != kPictures) in.Read<kLanes>(blanks.data(), side, side, g.pool(), images + blank, shape.row());
  }

  // Where an image of the group begins, behind its padding.
  Index Origin(Index n) const { return n * shape.image() + g.top * shape.row() + g.left * shape.channels; }

  CTD_INLINE bool Next() {
    first += count, first_row += rows, count = 0, rows = first == 0;
    patches.assign(out_rows.size() + 1, blank);
    for (; first + count < g.in.count && count < shape.count && rows < kGroupPatches; ++count) {
      const Place* place = places + (first + count) * g.out.pixels();
      for (Index y = 0; y < g.out.height; ++y)
        for (Index x = 0; x < g.out.width; ++x) {
          patches[rows] = count * shape.image() + g.stride * (y * shape.row() + x * shape.channels);
          rows += *place++ != 0;
        }
      float* image = images + Origin(count);
      if (g.entry == kPictures)
        CopyRows(in.rows + (first + count) * g.in.image(), g.in.row(), image, shape.row(), g.in.height, g.in.row());
      else
        in.Read<kLanes>(in.PlacesOf(first + count), g.in.height, g.in.width, g.pool(), image, shape.row());
    }
    return count > 0;
  }

  const Geometry g;
  const Activated in;
  const Place* places;
  const Maps shape;
  const Index blank;
  Floats images;
  const std::vector<std::int32_t> blanks;
  Offsets out_rows, patches, terms;
  Index first = 0, count = 0, first_row = 0, rows = 0;
};

CTD_INLINE float CountBlanks(const Place* places, const Maps& maps) {
  return std::count(places, places + maps.count * maps.pixels(), 0);
}

// Also gives each output channel's mean and variance over the pixels.
struct Convolution {
  Geometry g;
  Activated in;
  const float* kernel;
  bool share_blanks;
  float* out;
  Place* places;
  float *mean, *variance;

  template <int kLanes>
  CTD_INLINE void Run() const {
    Number();
    const Index channels = g.out.channels;
    Groups<kLanes> group(g, in, places);
    while (group.Next()) {
      float* rows = out + group.first_row * channels;
      Multiply<kLanes>({group.images, group.patches.data(), group.terms.data(), kernel, rows, group.out_rows.data(),
                        group.rows, g.terms(), channels, true});
      if (group.first == 0) BeginMoments();
      Tally<kLanes>(rows + (group.first == 0) * channels, rows + group.rows * channels, 1,
                    group.first_row + group.rows - 1);
    }
    EndMoments<kLanes>();
  }

  CTD_INLINE void Number() const {
    if (share_blanks) NumberPatches(g, in, places);
    else std::iota(places, places + g.out.count * g.out.pixels(), 1);
  }

  // The first pixel is the first guess at the mean.
  CTD_INLINE void BeginMoments() const {
    std::copy_n(out + places[0] * g.out.channels, g.out.channels, mean);
    std::fill_n(variance, g.out.channels, 0.f);
  }

  template <int kLanes>
  CTD_INLINE void EndMoments() const {
    const Index pixels = g.out.count * g.out.pixels();
    Tally<kLanes>(out, out + g.out.channels, CountBlanks(places, g.out), pixels);
    for (Index c = 0; c < g.out.channels; ++c) variance[c] = Relu(variance[c] / pixels);
  }

  // Welford's update for several rows, each used by so many pixels, after which `seen` pixels have been counted.
  // `variance` holds the sum of squared deviations meanwhile. Squares of the values themselves would round it away.
  template <int kLanes>
  CTD_INLINE void Tally(const float* begin, const float* end, float uses, Index seen) const {
    const float share = uses / std::max<Index>(seen, 1);
    for (Index c = 0; c < g.out.channels; c += kLanes) {
      const Vector<kLanes> before = At<kLanes>(mean + c);
      Vector<kLanes> sum = {}, square = {};
      for (const float* row = begin; row < end; row += g.out.channels) {
        const Vector<kLanes> deviation = At<kLanes>(row + c) - before;
        sum += deviation, square += deviation * deviation;
      }
      At<kLanes>(mean + c) += share * sum;
      At<kLanes>(variance + c) += uses * (square - share * sum * sum);
    }
  }
};

// `by_in` may be null for pictures. If it is not, their blanks must not have been shared.
// The moments' gradients come as those of each channel's sum and of the sum of its squares.
struct ConvolutionGradient {
  Geometry g;
  Activated in;
  const float *kernel, *out;
  const Place* places;
  const float *by_out, *by_sums, *by_squares;
  float *by_in, *by_gain, *by_shift, *by_kernel;

  template <int kLanes>
  CTD_INLINE void Run() const {
    Groups<kLanes> group(g, in, places);
    const Index channels = g.out.channels, stride = group.shape.row();
    const Index run = g.size * g.in.channels, wide_run = RoundUp(run, kLanes);  // One row of a patch.
    const Offsets units = Multiples(channels, 1), kernel_rows = Multiples(g.terms(), channels);
    Floats by_rows(group.out_rows.size() * channels), by_images(by_in ? group.blank + g.size * stride : 0);
    Floats transposed(by_in ? g.size * channels * wide_run : 0);
    for (Index y = 0; by_in && y < g.size; ++y)
      Transpose(kernel + y * run * channels, run, channels, transposed + y * channels * wide_run, wide_run);
    std::fill_n(by_kernel, g.terms() * channels, 0.f);
    ActivationGradient<kLanes> gradient(in, by_in, by_gain, by_shift);
    if (g.entry != kPictures) gradient.Start();

    while (group.Next()) {
      for (Index i = 0; i < group.rows; ++i) {
        const Index row = group.first_row + i;
        Join<kLanes>(row, row ? 1 : CountBlanks(places, g.out), by_rows + i * channels);
      }
      Multiply<kLanes>({group.images, group.terms.data(), group.patches.data(), by_rows, by_kernel, kernel_rows.data(),
                        g.terms(), group.rows, channels, false});
      if (!by_in) continue;
      std::fill_n(+by_images, group.count * group.shape.image(), 0.f);
      for (Index y = 0; y < g.size; ++y)
        Multiply<kLanes>({by_rows, group.out_rows.data(), units.data(), transposed + y * channels * wide_run,
                          by_images + y * stride, group.patches.data(), group.rows, channels, wide_run, false});
      if (g.entry != kPictures) gradient.Open(group.first, group.count);
      for (Index n = 0; n < group.count; ++n) {
        const float* by_image = by_images + group.Origin(n);
        if (g.entry == kPictures)
          CopyRows(by_image, stride, by_in + (group.first + n) * g.in.image(), g.in.row(), g.in.height, g.in.row());
        else
          gradient.Write(in.PlacesOf(group.first + n), g.in.height, g.in.width, g.pool(), by_image, stride);
      }
      if (g.entry != kPictures) gradient.Close();
    }
    if (g.entry == kPictures) return;
    gradient.Write(group.blanks.data(), g.size, g.size, 1, by_images + group.blank, stride);
    gradient.Finish();
  }

  // Adds what reaches a row through the sums and the squares.
  template <int kLanes>
  CTD_INLINE void Join(Index row, float uses, float* joined) const {
    for (Index c = 0, at = row * g.out.channels; c < g.out.channels; c += kLanes)
      At<kLanes>(joined + c) = At<kLanes>(by_out + at + c) +
                               uses * (At<kLanes>(by_sums + c) + 2 * At<kLanes>(by_squares + c) * At<kLanes>(out + at + c));
  }
};

}  // namespace ctd
