// A 3x3 convolution of stride 1 by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), with a quarter of the multiplications.
// The output is cut into tiles of 4x4 pixels. Each tile's 6x6 inputs are transformed, multiplied point by point with
// the transformed kernel, and transformed back. The gradients apply the same transforms, transposed.
#pragma once

#include "convolution.h"

namespace ctd {

constexpr Index kTile = 4, kSide = 6, kPoints = kSide * kSide;
constexpr Index kBlockTiles = 24;  // So many tiles are multiplied at once.

// The transforms evaluate polynomials at 0, ±a, ±b and infinity. These a and b round less than the usual 1 and 2.
struct Transforms {
  static constexpr float a = 0.625, b = 1.5, aa = a * a, bb = b * b, na = 2 * aa * (aa - bb), nb = 2 * bb * (bb - aa);
  static constexpr float kInput[6][6] = {{aa * bb, 0, -aa - bb, 0, 1, 0}, {0, -a * bb, -bb, a, 1, 0},
                                         {0, a * bb, -bb, -a, 1, 0},      {0, -b * aa, -aa, b, 1, 0},
                                         {0, b * aa, -aa, -b, 1, 0},      {0, aa * bb, 0, -aa - bb, 0, 1}};
  static constexpr float kKernel[6][3] = {{1 / (aa * bb), 0, 0},     {1 / na, a / na, aa / na},  {1 / na, -a / na, aa / na},
                                          {1 / nb, b / nb, bb / nb}, {1 / nb, -b / nb, bb / nb}, {0, 0, 1}};
  static constexpr float kOutput[6][4] = {{1, 0, 0, 0},       {1, a, aa, a * aa},   {1, -a, aa, -a * aa},
                                          {1, b, bb, b * bb}, {1, -b, bb, -b * bb}, {0, 0, 0, 1}};
};

// A square of vectors, whose rows and columns lie so many floats apart.
template <class Float>
struct Square {
  Float* values;
  Index down, across;
};

// Writes M X M' or, `kBack`, M' X M. With `kAdd` it adds to what is there.
template <int kLanes, bool kBack, bool kAdd = false, int kWidth>
CTD_INLINE void Transform(const float (&matrix)[kSide][kWidth], Square<const float> from, Square<float> to) {
  constexpr int kIn = kBack ? kSide : kWidth, kOut = kBack ? kWidth : kSide;
  Vector<kLanes> half[kOut][kIn];
  const auto line = [&](const Vector<kLanes>(&in)[kIn], int i, Vector<kLanes>& sum) __attribute__((always_inline)) {
    sum = -Vector<kLanes>{};  // The compiler drops an addition of -0, and not one of 0.
#pragma GCC unroll 6
    for (int k = 0; k < kIn; ++k)
      if (const float weight = kBack ? matrix[k][i] : matrix[i][k]) sum += weight * in[k];
  };
  for (int x = 0; x < kIn; ++x) {
    Vector<kLanes> column[kIn];
#pragma GCC unroll 6
    for (int y = 0; y < kIn; ++y) column[y] = At<kLanes>(from.values + y * from.down + x * from.across);
#pragma GCC unroll 6
    for (int y = 0; y < kOut; ++y) line(column, y, half[y][x]);
  }
  for (int y = 0; y < kOut; ++y) {
#pragma GCC unroll 6
    for (int x = 0; x < kOut; ++x) {
      Vector<kLanes> sum, &out = At<kLanes>(to.values + y * to.down + x * to.across);
      line(half[y], x, sum);
      out = kAdd ? out + sum : sum;
    }
  }
}

// For each of the 36 points, a matrix. They lie an odd number of cache lines apart, so as not to evict one another.
struct Points {
  Points(Index rows, Index columns) : columns(columns), stride((rows * columns / kLine | 1) * kLine), values(kPoints * stride) {}

  float* operator[](Index point) { return values + point * stride; }
  Square<float> To(Index at) { return {values + at, kSide * stride, stride}; }
  Square<const float> From(Index at) { return {values + at, kSide * stride, stride}; }

  const Index columns, stride;
  Floats values;
};

// With few channels the transforms cost more than they save.
inline bool SuitsWinograd(const Geometry& g) {
  return g.entry != kPictures && g.size == 3 && g.stride == 1 && std::min(g.in.channels, g.out.channels) >= 64;
}

// Goes through the images in groups, and lists each group's tiles that have a pixel with a row of its own.
// The first group also has a tile of blanks, whose first pixel stands for the blank row.
template <int kLanes>
struct Tiles {
  struct Tile {
    Index origin;  // Of its inputs, within `images`.
    Index rows[kTile * kTile];  // Of its pixels in the table, or -1.
  };

  CTD_INLINE Tiles(const Geometry& geometry, const Activated& input, const Place* out_places)
      : g(geometry),
        in(input),
        places(out_places),
        shape(Shape(g)),
        blank(shape.count * shape.image()),
        images(blank + kSide * shape.row()),
        blanks(kPoints),
        points(kBlockTiles, g.in.channels),
        units(Multiples(std::max(g.in.channels, g.out.channels), 1)),
        in_rows(Multiples(kBlockTiles, g.in.channels)),
        out_rows(Multiples(std::max(kBlockTiles, g.in.channels), g.out.channels)) {
    in.Read<kLanes>(blanks.data(), kSide, kSide, 1, images + blank, shape.row());
  }

  static Maps Shape(const Geometry& g) {
    Geometry whole = g;
    whole.out.height = RoundUp(g.out.height, kTile), whole.out.width = RoundUp(g.out.width, kTile);
    return whole.Padded();
  }

  Index Origin(Index n) const { return n * shape.image() + g.top * shape.row() + g.left * shape.channels; }

  CTD_INLINE bool Next() {
    first += count, count = 0;
    list.clear();
    if (first == 0) Add(blank).rows[0] = 0;
    for (; first + count < g.in.count && count < shape.count && list.size() < kBlockTiles; ++count) {
      in.Read<kLanes>(in.PlacesOf(first + count), g.in.height, g.in.width, g.pool(), images + Origin(count), shape.row());
      for (Index top = 0; top < g.out.height; top += kTile)
        for (Index left = 0; left < g.out.width; left += kTile) AddUnlessBlank(top, left);
    }
    return count > 0;
  }

  // Fills `points` with a block of tiles from `start` on, and returns their number. The blocks of a group are equal.
  CTD_INLINE Index Load(Index start) {
    const Index all = list.size(), blocks = (all - 1) / kBlockTiles + 1;
    const Index size = std::min(RoundUp((all - 1) / blocks + 1, 6), all - start);
    for (Index i = 0; i < size; ++i)
      for (Index c = 0; c < shape.channels; c += kLanes)
        Transform<kLanes, false>(Transforms::kInput, {images + list[start + i].origin + c, shape.row(), shape.channels},
                                 points.To(i * shape.channels + c));
    return size;
  }

  const Geometry g;
  const Activated in;
  const Place* places;
  const Maps shape;
  const Index blank;
  Floats images;
  const std::vector<std::int32_t> blanks;
  Points points;
  const Offsets units, in_rows, out_rows;
  std::vector<Tile> list;
  Index first = 0, count = 0;

 private:
  Tile& Add(Index origin) {
    Tile& tile = list.emplace_back();
    tile.origin = origin;
    std::fill_n(tile.rows, kTile * kTile, -1);
    return tile;
  }

  CTD_INLINE void AddUnlessBlank(Index top, Index left) {
    Tile& tile = Add(count * shape.image() + top * shape.row() + left * shape.channels);
    const Place* corner = places + (first + count) * g.out.pixels() + top * g.out.width + left;
    Place any = 0;
    for (Index y = 0; y < std::min(kTile, g.out.height - top); ++y)
      for (Index x = 0; x < std::min(kTile, g.out.width - left); ++x)
        if (const Place place = corner[y * g.out.width + x]) any = tile.rows[y * kTile + x] = place;
    if (!any) list.pop_back();
  }
};

// Takes a `[3, 3, rows, columns]` kernel.
template <int kLanes>
CTD_INLINE Points TransformedKernel(const float* kernel, Index rows, Index columns) {
  Points points(rows, columns);
  for (Index at = 0, size = rows * columns; at < size; at += kLanes)
    Transform<kLanes, false>(Transforms::kKernel, {kernel + at, 3 * size, size}, points.To(at));
  return points;
}

struct WinogradConvolution : Convolution {
  template <int kLanes>
  CTD_INLINE void Run() const {
    Number();
    const Index channels = g.out.channels;
    Tiles<kLanes> tiles(g, in, places);
    Points weights = TransformedKernel<kLanes>(kernel, g.in.channels, channels), sums(kBlockTiles, channels);
    Index tallied = 0;
    while (tiles.Next()) {
      Index last = tallied;
      for (Index start = 0, size; start < Index(tiles.list.size()); start += size) {
        size = tiles.Load(start);
        for (Index p = 0; p < kPoints; ++p)
          Multiply<kLanes>({tiles.points[p], tiles.in_rows.data(), tiles.units.data(), weights[p], sums[p],
                            tiles.out_rows.data(), size, g.in.channels, channels, true});
        for (Index i = 0; i < size; ++i) {
          const auto& rows = tiles.list[start + i].rows;
          last = std::max(last, *std::max_element(std::begin(rows), std::end(rows)));
          for (Index c = 0; c < channels; c += kLanes) Store<kLanes>(sums.From(i * channels + c), rows, c);
        }
      }
      if (tiles.first == 0) BeginMoments();
      Tally<kLanes>(out + (tallied + 1) * channels, out + (last + 1) * channels, 1, last);
      tallied = last;
    }
    EndMoments<kLanes>();
  }

  template <int kLanes>
  CTD_INLINE void Store(Square<const float> sums, const Index* rows, Index channel) const {
    float pixels[kTile * kTile * kLanes];
    Transform<kLanes, true>(Transforms::kOutput, sums, {pixels, kTile * kLanes, kLanes});
    for (Index i = 0; i < kTile * kTile; ++i)
      if (rows[i] >= 0) At<kLanes>(out + rows[i] * g.out.channels + channel) = At<kLanes>(pixels + i * kLanes);
  }
};

struct WinogradGradient : ConvolutionGradient {
  template <int kLanes>
  CTD_INLINE void Run() const {
    const Index depth = g.in.channels, channels = g.out.channels, weights = depth * channels;
    Tiles<kLanes> tiles(g, in, places);
    const Index stride = tiles.shape.row();
    Floats flipped(9 * weights), by_images(tiles.blank + kSide * stride), joined(kTile * kTile * channels);
    for (Index i = 0; i < 9; ++i) Transpose(kernel + i * weights, depth, channels, flipped + i * weights, depth);
    Points transposed = TransformedKernel<kLanes>(flipped, channels, depth);
    Points by_weights(depth, channels), by_points(kBlockTiles, channels);
    ActivationGradient<kLanes> gradient(in, by_in, by_gain, by_shift);
    gradient.Start();

    while (tiles.Next()) {
      std::fill_n(+by_images, tiles.count * tiles.shape.image(), 0.f);
      for (Index start = 0, size; start < Index(tiles.list.size()); start += size) {
        size = tiles.Load(start);
        for (Index i = 0; i < size; ++i) {
          JoinTile<kLanes>(tiles.list[start + i].rows, joined);
          for (Index c = 0; c < channels; c += kLanes)
            Transform<kLanes, false>(Transforms::kOutput, {joined + c, kTile * channels, channels},
                                     by_points.To(i * channels + c));
        }
        for (Index p = 0; p < kPoints; ++p) {  // The inputs' gradient takes the place of the inputs.
          Multiply<kLanes>({tiles.points[p], tiles.units.data(), tiles.in_rows.data(), by_points[p], by_weights[p],
                            tiles.out_rows.data(), depth, size, channels, false});
          Multiply<kLanes>({by_points[p], tiles.out_rows.data(), tiles.units.data(), transposed[p], tiles.points[p],
                            tiles.in_rows.data(), size, channels, depth, true});
        }
        for (Index i = 0; i < size; ++i)
          for (Index c = 0; c < depth; c += kLanes)
            Transform<kLanes, true, true>(Transforms::kInput, tiles.points.From(i * depth + c),
                                          {by_images + tiles.list[start + i].origin + c, stride, depth});
      }
      gradient.Open(tiles.first, tiles.count);
      for (Index n = 0; n < tiles.count; ++n)
        gradient.Write(in.PlacesOf(tiles.first + n), g.in.height, g.in.width, g.pool(), by_images + tiles.Origin(n), stride);
      gradient.Close();
    }
    gradient.Write(tiles.blanks.data(), kSide, kSide, 1, by_images + tiles.blank, stride);
    gradient.Finish();
    for (Index at = 0; at < weights; at += kLanes)
      Transform<kLanes, true>(Transforms::kKernel, by_weights.From(at), {by_kernel + at, 3 * weights, weights});
  }

  template <int kLanes>
  CTD_INLINE void JoinTile(const Index* rows, float* joined) const {
    for (Index i = 0; i < kTile * kTile; ++i, joined += g.out.channels) {
      if (rows[i] < 0) std::fill_n(joined, g.out.channels, 0.f);
      else Join<kLanes>(rows[i], rows[i] ? 1 : CountBlanks(places, g.out), joined);
    }
  }
};

}  // namespace ctd
