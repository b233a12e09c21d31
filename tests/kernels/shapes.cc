// Runs every kernel on random shapes, with arrays of just their size, for the sanitizers to watch.

#include <cstdio>
#include <random>

#include "convolution.h"
#include "dispatch.h"
#include "lstm.h"
#include "optimiser.h"
#include "perceptron.h"
#include "summary.h"
#include "threefry.h"
#include "winograd.h"

using namespace ctd;

std::mt19937 generator(0);

Index Among(Index low, Index high) { return low + Index(generator() % (high - low + 1)); }

std::vector<float> Ones(Index size) { return std::vector<float>(size, 1.f); }

// The calls accept any indices within range, in any order.
std::vector<std::int32_t> Indices(Index size, Index limit) {
  std::vector<std::int32_t> indices(size);
  const Index odds = Among(1, 9);
  for (auto& index : indices) index = Among(1, odds) == 1 ? Among(0, limit - 1) : 0;
  return indices;
}

template <class Forward, class Backward>
void TryMaps(int lanes, bool winograd) {
  const Index entry = Among(winograd ? kActivated : kPictures, kActivatedAndPooled);
  const Maps in{Among(1, 9), Among(1, 9), Among(1, 9), entry == kPictures ? Among(1, 20) : 16 * Among(1, 3)};
  // The calls accept any size of output, so this tries some that no padding would give.
  const Maps out{in.count, Among(1, 7), Among(1, 7), 16 * Among(1, 5)};
  const Geometry g{in, out, winograd ? 3 : Among(1, 4), winograd ? 1 : Among(1, 4), Among(0, 3), Among(0, 3), entry};
  auto rows = Ones((in.table_rows() - (entry == kPictures)) * in.channels), by_rows = rows;
  auto gain = Ones(entry == kPictures ? 0 : in.channels), by_gain = gain, by_shift = gain;
  auto kernel = Ones(g.terms() * out.channels), by_kernel = kernel, result = Ones(out.table_rows() * out.channels);
  auto sums = Ones(out.channels), squares = sums, summary = Ones(in.count * SummarySize(in));
  auto places = Indices(in.count * in.pixels(), in.table_rows()), out_places = Indices(out.count * out.pixels(), 2);
  const Activated input{in, rows.data(), places.data(), gain.data(), gain.data()};
  Run(Backward{g, input, kernel.data(), result.data(), out_places.data(), result.data(), sums.data(),
                          squares.data(), entry != kPictures || Among(0, 1) ? by_rows.data() : nullptr, by_gain.data(),
                          by_shift.data(), by_kernel.data()}, lanes);
  Run(Forward{g, input, kernel.data(), Among(0, 3) > 0, result.data(), out_places.data(), sums.data(),
                  squares.data()}, lanes);
  if (entry == kPictures) return;
  Run(Summary{input, summary.data()}, lanes);
  Run(SummaryGradient{input, summary.data(), by_rows.data(), by_gain.data(), by_shift.data()}, lanes);
}

void TryPerceptron(int lanes) {
  const Index rows = Among(1, 60), inputs = Among(1, 20), first = 16 * Among(1, 4), second = 16 * Among(1, 2);
  auto in = Ones(rows * inputs), by_in = in, out = Ones(rows), kept = Ones(rows * second);
  auto weights1 = Ones(inputs * first), weights2 = Ones(first * second), weights3 = Ones(second);
  auto bias1 = Ones(first), bias2 = Ones(second), bias3 = Ones(1);
  const Network network{rows, inputs, first, second, in.data(), weights1.data(), bias1.data(), weights2.data(),
                        bias2.data(), weights3.data(), 0.5};
  Run(Perceptron{network, bias3.data(), out.data(), kept.data()}, lanes);
  Run(PerceptronGradient{network, kept.data(), out.data(), by_in.data(), weights1.data(), bias1.data(), weights2.data(),
                         bias2.data(), weights3.data(), bias3.data()}, lanes);
}

void TryGru(int lanes) {
  const Index rows = Among(1, 60), size = 16 * Among(1, 2), vocabulary = Among(1, 9);
  auto state = Ones(rows * size), out = state, by_state = state, gates = Ones(4 * state.size()), bias = Ones(size);
  auto table = Ones(vocabulary * 3 * size), weights = Ones(3 * size * size), by_weights = weights;
  auto tokens = Indices(rows, vocabulary);
  const Cell cell{rows, size, state.data(), tokens.data(), weights.data()};
  Run(Gru{cell, table.data(), bias.data(), out.data(), gates.data()}, lanes);
  Run(GruGradient{cell, vocabulary, gates.data(), out.data(), by_state.data(), table.data(), by_weights.data(),
                  bias.data()}, lanes);
}

void TryLstm(int lanes) {
  const Index rows = Among(1, 60), states = Among(1, 9), size = Among(16, 50), vocabulary = Among(1, 9);
  auto cell = Ones(states * size), by_cell = cell, sums = Ones(4 * cell.size()), table = Ones(vocabulary * 4 * size);
  auto hidden = Ones(rows * size), next = hidden, kept = Ones(5 * hidden.size());
  auto before = Indices(rows, states), tokens = Indices(rows, vocabulary);
  const Gates gates{rows, size, cell.data(), before.data(), tokens.data()};
  Run(Lstm{gates, sums.data(), table.data(), hidden.data(), next.data(), kept.data()}, lanes);
  Run(LstmGradient{gates, states, vocabulary, kept.data(), hidden.data(), next.data(), sums.data(), by_cell.data(),
                   table.data()}, lanes);
}

void TrySmallCalls(int lanes) {
  const Index rows = Among(1, 60), terms = Among(1, 40), columns = Among(1, 40);
  auto left = Ones(rows * terms), right = Ones(terms * columns), out = Ones(rows * columns), mean = out, square = out;
  Run(Matmul{left.data(), right.data(), out.data(), rows, terms, columns, Among(0, 1) > 0, Among(0, 1) > 0}, lanes);
  Run(OptimiserStep{out.data(), mean.data(), square.data(), Ones(out.size()).data(), rows * columns, Among(0, 1) * columns,
                    1, 0.1, 0.1}, lanes);
  Run(Clipping{{{left.data(), rows * terms}, {out.data(), rows * columns}}, 1}, lanes);
  const bool mixed = Among(0, 1);
  std::vector<std::uint32_t> key(2), bits(rows * (2 - mixed));
  Run(Threefry{key.data(), 0, rows, mixed, bits.data()}, lanes);
}

int main() {
  int runs = 0;
  for (int trial = 0; trial < 150; ++trial)
    for (int lanes = 4; lanes <= WidestLanes(); lanes *= 2, ++runs) {
      TryMaps<Convolution, ConvolutionGradient>(lanes, false);
      if (trial % 5 == 0) TryMaps<WinogradConvolution, WinogradGradient>(lanes, true);
      TryPerceptron(lanes), TryGru(lanes), TryLstm(lanes), TrySmallCalls(lanes);
    }
  std::printf("%d\n", runs);
}
