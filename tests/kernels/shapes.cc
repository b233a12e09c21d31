// Runs every kernel on random shapes, with arrays of just their size, for the sanitizers to watch.

#include <cstdio>
#include <random>

#include "convolution.h"
#include "dispatch.h"

using namespace ctd;

int main() {
  std::mt19937 random(0);
  const auto among = [&](Index low, Index high) { return low + Index(random() % (high - low + 1)); };
  const auto ones = [](Index size) { return std::vector<float>(size, 1.f); };
  int runs = 0;
  for (int trial = 0; trial < 150; ++trial) {
    const Maps in{among(1, 7), among(1, 9), among(1, 9), among(1, 3) == 1 ? 16 * among(1, 4) : among(1, 20)};
    // The calls accept any size of output, so this tries some that no padding would give.
    const Maps out{in.count, among(1, 7), among(1, 7), among(1, 3) == 1 ? 16 * among(1, 4) : among(1, 40)};
    const Geometry g{in, out, among(1, 4), among(1, 4), among(0, 3), among(0, 3), among(0, 2)};
    auto maps = ones(in.count * in.image()), by_maps = maps, gain = ones(in.channels), by_gain = gain, by_shift = gain;
    auto kernel = ones(g.terms() * out.channels), by_kernel = kernel, result = ones(out.count * out.image());
    auto sums = ones(out.channels), squares = sums, table = ones(in.count * (1 + in.width + in.height) * in.channels);
    for (int lanes = 4; lanes <= WidestLanes(); lanes *= 2, ++runs) {
      Run(Convolution{g, maps.data(), gain.data(), gain.data(), kernel.data(), result.data(), sums.data(),
                      squares.data()}, lanes);
      Run(ConvolutionGradient{g, maps.data(), gain.data(), gain.data(), kernel.data(), result.data(), result.data(),
                              sums.data(), squares.data(), trial % 4 ? by_maps.data() : nullptr, by_gain.data(),
                              by_shift.data(), by_kernel.data()}, lanes);
      Run(Summary{in, maps.data(), gain.data(), gain.data(), table.data()}, lanes);
      Run(SummaryGradient{in, maps.data(), gain.data(), gain.data(), table.data(), by_maps.data(), by_gain.data(),
                          by_shift.data()}, lanes);
    }
  }
  std::printf("%d\n", runs);
}
