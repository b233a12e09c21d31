// The random numbers of JAX, bit for bit: Threefry-2x32 with 20 rounds (Salmon et al., 2011).
#pragma once

#include "vectors.h"

namespace ctd {

// Encrypts `count` whole numbers from `first` on. Each gives a new key of two words or, if `mixed`, one word of bits.
struct Threefry {
  const std::uint32_t* key;
  std::uint32_t first;
  Index count;
  bool mixed;
  std::uint32_t* out;

  template <int kLanes>
  CTD_INLINE void Run() const {
    using Bits = typename VectorOf<kLanes>::Bits;
    constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
    const std::uint32_t keys[] = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA};
    Bits numbers;
    for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = first + lane;
    for (Index start = 0; start < count; start += kLanes, numbers += kLanes) {
      Bits high = Bits{} + keys[0], low = numbers + keys[1];
#pragma GCC unroll 5
      for (std::uint32_t group = 0; group < 5; ++group) {
#pragma GCC unroll 4
        for (const int bits : kRotations[group % 2]) high += low, low = (low << bits | low >> (32 - bits)) ^ high;
        high += keys[(group + 1) % 3], low += keys[(group + 2) % 3] + group + 1;
      }
      const Index used = std::min<Index>(kLanes, count - start);
      for (Index lane = 0; lane < used; ++lane) {
        if (mixed) out[start + lane] = high[lane] ^ low[lane];
        else out[2 * (start + lane)] = high[lane], out[2 * (start + lane) + 1] = low[lane];
      }
    }
  }
};

}  // namespace ctd
