// Feature maps as a table, which has a row of channels for each pixel and one for all the pixels that saw only blanks.
#pragma once

#include "vectors.h"

namespace ctd {

typedef std::int32_t __attribute__((may_alias)) Place;  // A pixel's row. Row 0 is the blank one, and the rest count up.

struct Maps {
  Index count, height, width, channels;
  Index pixels() const { return height * width; }
  Index row() const { return width * channels; }
  Index image() const { return height * row(); }
  Index table_rows() const { return 1 + count * pixels(); }  // There is room for so many. Those not in use are never set.
};

// One vector's worth of a table's channels. Indexed by a place, it gives their values before ReLU.
template <int kLanes>
struct Strip {
  Vector<kLanes> gain, shift;
  const float* rows;
  Index stride;

  CTD_INLINE Vector<kLanes> operator[](Index place) const { return At<kLanes>(rows + place * stride) * gain + shift; }
};

// Stands for ReLU of a table's rows times a gain plus a shift. The channels are a multiple of `kLine`.
struct Activated {
  Maps maps;
  const float* rows;
  const Place* places;
  const float *gain, *shift;

  const Place* PlacesOf(Index image) const { return places + image * maps.pixels(); }

  template <int kLanes>
  CTD_INLINE Strip<kLanes> StripAt(Index channel) const {
    return {At<kLanes>(gain + channel), At<kLanes>(shift + channel), rows + channel, maps.channels};
  }

  // Writes the values of `[height, width]` places as an image whose rows are `stride` apart, or the maxima of their
  // 2x2 cells.
  template <int kLanes>
  CTD_INLINE void Read(const Place* from, Index height, Index width, Index pool, float* image, Index stride) const {
    for (Index y = 0; y < height / pool; ++y)
      for (Index c = 0, channels = maps.channels; c < channels; c += kLanes) {
        const Strip<kLanes> strip = StripAt<kLanes>(c);
        const Place *cell = from + pool * y * width, *end = cell + width / pool * pool;
        float* pixel = image + y * stride + c;
        if (pool == 1) {
          for (; cell < end; ++cell, pixel += channels) At<kLanes>(pixel) = Relu(strip[*cell]);
          continue;
        }
        for (; cell < end; cell += 2, pixel += channels)
          At<kLanes>(pixel) = Relu(
              Larger(Larger(strip[cell[0]], strip[cell[width]]), Larger(strip[cell[1]], strip[cell[width + 1]])));
      }
  }
};

// Takes the gradient of activated pixels, a few images at a time, back to the table, its gain and its shift.
template <int kLanes>
class ActivationGradient {
 public:
  ActivationGradient(const Activated& in, float* by_rows, float* by_gain, float* by_shift)
      : in_(in), by_rows_(by_rows), by_gain_(by_gain), by_shift_(by_shift) {}

  CTD_INLINE void Start() {
    for (float* line : {by_rows_, by_gain_, by_shift_}) std::fill_n(line, in_.maps.channels, 0.f);
  }

  // Clears the rows of the next images.
  CTD_INLINE void Open(Index first, Index count) {
    Place last = 0;
    for (const Place *place = in_.PlacesOf(first), *end = in_.PlacesOf(first + count); place < end; ++place)
      last = *place > last ? *place : last;
    begin_ = end_, end_ = std::max<Index>(begin_, last + 1);
    std::fill(by_rows_ + begin_ * in_.maps.channels, by_rows_ + end_ * in_.maps.channels, 0.f);
  }

  // The gradient of a strip. The blank row's part stays in a register until `Flush`.
  struct Sink {
    float* rows;
    Index stride;
    Vector<kLanes> blank;

    CTD_INLINE void Add(Index place, Vector<kLanes> by_value) {
      if (place) At<kLanes>(rows + place * stride) += by_value;
      else blank += by_value;
    }

    CTD_INLINE void Flush() { At<kLanes>(rows) += blank; }
  };

  CTD_INLINE Sink SinkAt(Index channel) { return {by_rows_ + channel, in_.maps.channels, Vector<kLanes>{}}; }

  // Undoes `Read`. Of equal values in a cell, the left one and then the upper one takes the gradient.
  CTD_INLINE void Write(const Place* to, Index height, Index width, Index pool, const float* by_image, Index stride) {
    const Vector<kLanes> zero = {};
    for (Index y = 0; y < height / pool; ++y)
      for (Index c = 0, channels = in_.maps.channels; c < channels; c += kLanes) {
        const Strip<kLanes> strip = in_.StripAt<kLanes>(c);
        Sink sink = SinkAt(c);
        const Place *cell = to + pool * y * width, *end = cell + width / pool * pool;
        for (const float* pixel = by_image + y * stride + c; cell < end; cell += pool, pixel += channels) {
          const Vector<kLanes> given = At<kLanes>(pixel);
          if (pool == 1 || !(cell[0] | cell[1] | cell[width] | cell[width + 1])) {
            sink.Add(*cell, given);
            continue;
          }
          const Index corners[] = {cell[0], cell[width], cell[1], cell[width + 1]};
          const Vector<kLanes> values[] = {strip[corners[0]], strip[corners[1]], strip[corners[2]], strip[corners[3]]};
          const Vector<kLanes> left = Larger(values[0], values[1]) >= Larger(values[2], values[3]) ? given : zero;
          for (const int i : {0, 2}) {
            const Vector<kLanes> side = i ? given - left : left, upper = values[i] >= values[i + 1] ? side : zero;
            sink.Add(corners[i], upper);
            sink.Add(corners[i + 1], side - upper);
          }
        }
        sink.Flush();
      }
  }

  CTD_INLINE void Close() { Chain(begin_, end_); }
  CTD_INLINE void Finish() { Chain(0, 1); }

 private:
  CTD_INLINE void Chain(Index begin, Index end) {
    const Vector<kLanes> zero = {};
    for (Index c = 0, channels = in_.maps.channels; c < channels; c += kLanes) {
      const Strip<kLanes> strip = in_.StripAt<kLanes>(c);
      Vector<kLanes> by_gain = {}, by_shift = {};
      float* by_row = by_rows_ + begin * channels + c;
      for (Index row = begin; row < end; ++row, by_row += channels) {
        const Vector<kLanes> given = At<kLanes>(by_row), passed = strip[row] > zero ? given : zero;
        by_gain += passed * At<kLanes>(strip.rows + row * channels);
        by_shift += passed;
        At<kLanes>(by_row) = passed * strip.gain;
      }
      At<kLanes>(by_gain_ + c) += by_gain;
      At<kLanes>(by_shift_ + c) += by_shift;
    }
  }

  Activated in_;
  float *by_rows_, *by_gain_, *by_shift_;
  Index begin_ = 1, end_ = 1;
};

}  // namespace ctd
