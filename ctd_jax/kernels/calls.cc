// The kernels as XLA custom calls. Each checks every shape and every index before it touches memory.

#include <initializer_list>

#include "convolution.h"
#include "dispatch.h"
#include "gru.h"
#include "lstm.h"
#include "optimiser.h"
#include "perceptron.h"
#include "summary.h"
#include "threefry.h"
#include "winograd.h"
#include "xla/ffi/api/ffi.h"

namespace ctd {
namespace {

namespace ffi = xla::ffi;
using Number = ffi::BufferR0<ffi::F32>;
using Line = ffi::BufferR1<ffi::F32>;
using Matrix = ffi::BufferR2<ffi::F32>;
using Stack = ffi::BufferR3<ffi::F32>;
using Block = ffi::BufferR4<ffi::F32>;
using Any = ffi::Buffer<ffi::F32>;
using Tokens = ffi::BufferR1<ffi::S32>;
using Words = ffi::Buffer<ffi::U32>;
using Places = ffi::BufferR3<ffi::S32>;
template <class Buffer>
using Out = ffi::Result<Buffer>;

template <class Buffer>
Index Size(const Buffer& buffer, int axis) {
  return buffer.dimensions()[axis];
}

template <class Buffer>
bool Is(const Buffer& buffer, std::initializer_list<Index> shape) {
  return std::equal(shape.begin(), shape.end(), buffer.dimensions().begin(), buffer.dimensions().end());
}

template <class Buffer>
bool Alike(const Buffer& one, const Buffer& other) {
  return std::equal(one.dimensions().begin(), one.dimensions().end(), other.dimensions().begin(),
                    other.dimensions().end());
}

template <class Buffer>
bool AllBelow(const Buffer& indices, Index limit) {
  std::uint32_t largest = 0;
  const std::int32_t* values = indices.typed_data();
  for (Index i = 0, count = indices.element_count(); i < count; ++i) largest = std::max<std::uint32_t>(largest, values[i]);
  return largest < std::min<Index>(limit, INT32_MAX);
}

// An empty gradient says that none is wanted.
template <class Buffer>
float* IfWanted(Out<Buffer>& gradient) {
  return gradient->element_count() ? gradient->typed_data() : nullptr;
}

ffi::Error Misfit() { return ffi::Error::InvalidArgument("The arrays given to a ctd-jax kernel do not fit one another."); }

template <class Kernel>
ffi::Error RunIf(bool fits, Index lanes, const Kernel& kernel) {
  if (!fits) return Misfit();
  if (lanes > WidestLanes()) return ffi::Error::InvalidArgument("This CPU lacks the vectors that were asked for.");
  try {
    Run(kernel, lanes);
  } catch (const std::bad_alloc&) {
    return ffi::Error(ffi::ErrorCode::kResourceExhausted, "A ctd-jax kernel ran out of memory.");
  }
  return ffi::Error::Success();
}

// Takes a table with its places, or pictures. Anything else has no pixels.
Maps MapsOf(const Any& values, const Places& places) {
  const auto shape = values.dimensions();
  if (shape.size() == 4) return {shape[0], shape[1], shape[2], shape[3]};
  return shape.size() == 2 ? Maps{Size(places, 0), Size(places, 1), Size(places, 2), shape[1]} : Maps{};
}

bool IsTable(const Any& rows, const Maps& maps) {
  return maps.count > 0 && maps.image() > 0 && maps.channels % kLine == 0 && maps.table_rows() <= INT32_MAX &&
         Is(rows, {maps.table_rows(), maps.channels});
}

struct Input {
  Any rows;
  Places places;
  Line gain, shift;

  Activated Get() const {
    return {MapsOf(rows, places), rows.typed_data(), places.typed_data(), gain.typed_data(), shift.typed_data()};
  }

  bool IsActivated() const {
    return IsTable(rows, Get().maps) && AllBelow(places, Size(rows, 0)) && Is(gain, {Size(rows, 1)}) && Alike(gain, shift);
  }

  bool Fits(const Geometry& g, const Block& kernel) const {
    return (g.entry == kPictures ? rows.dimensions().size() == 4 && g.in.image() > 0 : IsActivated()) &&
           g.in.count == g.out.count && g.size > 0 && g.stride > 0 && g.top >= 0 && g.left >= 0 && g.entry >= kPictures &&
           g.entry <= kActivatedAndPooled && Is(kernel, {g.size, g.size, g.in.channels, g.out.channels});
  }
};

ffi::Error Convolve(Any rows, Places places, Line gain, Line shift, Block kernel, Out<Any> out,
                    Out<Places> out_places, Out<Line> mean, Out<Line> variance, Index stride, Index top, Index left,
                    Index entry, Index lanes, Index share_blanks) {
  const Input in{rows, places, gain, shift};
  const Geometry g{in.Get().maps, MapsOf(*out, *out_places), Size(kernel, 0), stride, top, left, entry};
  const bool fits = IsTable(*out, g.out) && in.Fits(g, kernel) && Is(*mean, {g.out.channels}) && Alike(*mean, *variance);
  const Convolution direct{g, in.Get(), kernel.typed_data(), share_blanks != 0, out->typed_data(),
                           out_places->typed_data(), mean->typed_data(), variance->typed_data()};
  return SuitsWinograd(g) ? RunIf(fits, lanes, WinogradConvolution{direct}) : RunIf(fits, lanes, direct);
}

ffi::Error ConvolveBack(Any rows, Places places, Line gain, Line shift, Block kernel, Any out, Places out_places,
                        Any by_out, Line by_sums, Line by_squares, Out<Any> by_rows, Out<Line> by_gain,
                        Out<Line> by_shift, Out<Block> by_kernel, Index stride, Index top, Index left, Index entry,
                        Index lanes) {
  const Input in{rows, places, gain, shift};
  const Geometry g{in.Get().maps, MapsOf(out, out_places), Size(kernel, 0), stride, top, left, entry};
  const bool fits = IsTable(out, g.out) && in.Fits(g, kernel) && Alike(out, by_out) && AllBelow(out_places, Size(out, 0)) &&
                    Is(by_sums, {g.out.channels}) && Alike(by_sums, by_squares) && Alike(gain, *by_gain) &&
                    Alike(gain, *by_shift) && Alike(kernel, *by_kernel) &&
                    (Alike(rows, *by_rows) || (entry == kPictures && !IfWanted(by_rows)));
  const ConvolutionGradient direct{g, in.Get(), kernel.typed_data(), out.typed_data(), out_places.typed_data(),
                                   by_out.typed_data(), by_sums.typed_data(), by_squares.typed_data(), IfWanted(by_rows),
                                   by_gain->typed_data(), by_shift->typed_data(), by_kernel->typed_data()};
  return SuitsWinograd(g) ? RunIf(fits, lanes, WinogradGradient{direct}) : RunIf(fits, lanes, direct);
}

bool Summarises(const Stack& summary, const Input& in) {
  const Maps maps = in.Get().maps;
  return in.IsActivated() && Is(summary, {maps.count, 1 + maps.width + maps.height, maps.channels});
}

ffi::Error Summarise(Any rows, Places places, Line gain, Line shift, Out<Stack> out, Index lanes) {
  const Input in{rows, places, gain, shift};
  return RunIf(Summarises(*out, in), lanes, Summary{in.Get(), out->typed_data()});
}

ffi::Error SummariseBack(Any rows, Places places, Line gain, Line shift, Stack by_out, Out<Any> by_rows,
                         Out<Line> by_gain, Out<Line> by_shift, Index lanes) {
  const Input in{rows, places, gain, shift};
  return RunIf(Summarises(by_out, in) && Alike(rows, *by_rows) && Alike(gain, *by_gain) && Alike(gain, *by_shift), lanes,
               SummaryGradient{in.Get(), by_out.typed_data(), by_rows->typed_data(), by_gain->typed_data(),
                               by_shift->typed_data()});
}

Network NetworkOf(Matrix in, Matrix weights1, Line bias1, Matrix weights2, Line bias2, Matrix weights3, float slope) {
  return {Size(in, 0), Size(in, 1), Size(bias1, 0), Size(bias2, 0), in.typed_data(), weights1.typed_data(),
          bias1.typed_data(), weights2.typed_data(), bias2.typed_data(), weights3.typed_data(), slope};
}

bool Fits(const Network& n, Matrix weights1, Matrix weights2, Matrix weights3, Line bias3, Matrix out, Matrix kept) {
  return std::min({n.inputs, n.first, n.second}) > 0 && n.first % kLine == 0 && n.second % kLine == 0 &&
         Is(weights1, {n.inputs, n.first}) && Is(weights2, {n.first, n.second}) && Is(weights3, {n.second, 1}) &&
         Is(bias3, {1}) && Is(out, {n.rows, 1}) && Is(kept, {n.rows, n.second});
}

ffi::Error Perceive(Matrix in, Matrix weights1, Line bias1, Matrix weights2, Line bias2, Matrix weights3, Line bias3,
                    Out<Matrix> out, Out<Matrix> kept, float slope, Index lanes) {
  const Network network = NetworkOf(in, weights1, bias1, weights2, bias2, weights3, slope);
  return RunIf(Fits(network, weights1, weights2, weights3, bias3, *out, *kept), lanes,
               Perceptron{network, bias3.typed_data(), out->typed_data(), kept->typed_data()});
}

ffi::Error PerceiveBack(Matrix in, Matrix weights1, Line bias1, Matrix weights2, Line bias2, Matrix weights3, Line bias3,
                        Matrix kept, Matrix by_out, Out<Matrix> by_in, Out<Matrix> by_weights1, Out<Line> by_bias1,
                        Out<Matrix> by_weights2, Out<Line> by_bias2, Out<Matrix> by_weights3, Out<Line> by_bias3,
                        float slope, Index lanes) {
  const Network network = NetworkOf(in, weights1, bias1, weights2, bias2, weights3, slope);
  return RunIf(Fits(network, weights1, weights2, weights3, bias3, by_out, kept) && Alike(in, *by_in) &&
                   Fits(network, *by_weights1, *by_weights2, *by_weights3, *by_bias3, by_out, kept) &&
                   Alike(bias1, *by_bias1) && Alike(bias2, *by_bias2),
               lanes,
               PerceptronGradient{network, kept.typed_data(), by_out.typed_data(), by_in->typed_data(),
                                  by_weights1->typed_data(), by_bias1->typed_data(), by_weights2->typed_data(),
                                  by_bias2->typed_data(), by_weights3->typed_data(), by_bias3->typed_data()});
}

Cell CellOf(const Matrix& state, const Tokens& tokens, const Matrix& weights) {
  return {Size(state, 0), Size(state, 1), state.typed_data(), tokens.typed_data(), weights.typed_data()};
}

bool Fits(const Cell& c, const Tokens& tokens, const Matrix& table, const Matrix& weights, const Line& bias,
          const Matrix& gates) {
  return c.size > 0 && c.size % kLine == 0 && Is(tokens, {c.rows}) && AllBelow(tokens, Size(table, 0)) &&
         Size(table, 1) == 3 * c.size && Is(weights, {c.size, 3 * c.size}) && Is(bias, {c.size}) &&
         Is(gates, {c.rows, 4 * c.size});
}

ffi::Error Recur(Matrix state, Tokens tokens, Matrix table, Matrix weights, Line bias, Out<Matrix> out, Out<Matrix> gates,
                 Index lanes) {
  const Cell cell = CellOf(state, tokens, weights);
  return RunIf(Fits(cell, tokens, table, weights, bias, *gates) && Alike(state, *out), lanes,
               Gru{cell, table.typed_data(), bias.typed_data(), out->typed_data(), gates->typed_data()});
}

ffi::Error RecurBack(Matrix state, Tokens tokens, Matrix weights, Matrix gates, Matrix by_out, Out<Matrix> by_state,
                     Out<Matrix> by_table, Out<Matrix> by_weights, Out<Line> by_bias, Index lanes) {
  const Cell cell = CellOf(state, tokens, weights);
  return RunIf(Fits(cell, tokens, *by_table, weights, *by_bias, gates) && Alike(state, by_out) &&
                   Alike(state, *by_state) && Alike(weights, *by_weights),
               lanes,
               GruGradient{cell, Size(*by_table, 0), gates.typed_data(), by_out.typed_data(), by_state->typed_data(),
                           by_table->typed_data(), by_weights->typed_data(), by_bias->typed_data()});
}

Gates GatesOf(Matrix cell, Tokens before, Tokens tokens) {
  return {Size(tokens, 0), Size(cell, 1), cell.typed_data(), before.typed_data(), tokens.typed_data()};
}

bool Fits(const Gates& gates, Matrix sums, Matrix cell, Tokens before, Matrix table, Tokens tokens, Matrix kept) {
  return gates.size >= kLine && Is(sums, {Size(cell, 0), 4 * gates.size}) && Size(table, 1) == 4 * gates.size &&
         Alike(before, tokens) && Is(kept, {gates.rows, 5 * gates.size}) && AllBelow(before, Size(cell, 0)) &&
         AllBelow(tokens, Size(table, 0));
}

ffi::Error Gate(Matrix sums, Matrix cell, Tokens before, Matrix table, Tokens tokens, Out<Matrix> hidden,
                Out<Matrix> next, Out<Matrix> kept, Index lanes) {
  const Gates gates = GatesOf(cell, before, tokens);
  return RunIf(Fits(gates, sums, cell, before, table, tokens, *kept) && Is(*hidden, {gates.rows, gates.size}) &&
                   Alike(*hidden, *next),
               lanes,
               Lstm{gates, sums.typed_data(), table.typed_data(), hidden->typed_data(), next->typed_data(),
                    kept->typed_data()});
}

ffi::Error GateBack(Matrix cell, Tokens before, Tokens tokens, Matrix kept, Matrix by_hidden, Matrix by_next,
                    Out<Matrix> by_sums, Out<Matrix> by_cell, Out<Matrix> by_table, Index lanes) {
  const Gates gates = GatesOf(cell, before, tokens);
  return RunIf(Fits(gates, *by_sums, cell, before, *by_table, tokens, kept) && Alike(cell, *by_cell) &&
                   Is(by_hidden, {gates.rows, gates.size}) && Alike(by_hidden, by_next),
               lanes,
               LstmGradient{gates, Size(cell, 0), Size(*by_table, 0), kept.typed_data(), by_hidden.typed_data(),
                            by_next.typed_data(), by_sums->typed_data(), by_cell->typed_data(), by_table->typed_data()});
}

ffi::Error Encrypt(Words key, ffi::BufferR0<ffi::U32> first, Out<Words> out, Index lanes) {
  const bool mixed = out->dimensions().size() == 1;
  const Index count = out->element_count() / (mixed ? 1 : 2);
  return RunIf(Is(key, {2}) && (mixed || Is(*out, {count, 2})) && count <= UINT32_MAX, lanes,
               Threefry{key.typed_data(), *first.typed_data(), count, mixed, out->typed_data()});
}

ffi::Error MultiplyMatrices(Matrix left, Matrix right, Out<Matrix> out, Index left_flipped, Index right_flipped,
                            Index lanes) {
  const Index rows = Size(left, !!left_flipped), terms = Size(left, !left_flipped), columns = Size(right, !right_flipped);
  return RunIf(terms > 0 && terms == Size(right, !!right_flipped) && Is(*out, {rows, columns}), lanes,
               Matmul{left.typed_data(), right.typed_data(), out->typed_data(), rows, terms, columns, left_flipped != 0,
                      right_flipped != 0});
}

// Returns the results, each holding its argument's values, or nothing if they do not match.
std::vector<Span> InPlace(ffi::RemainingArgs arguments, ffi::RemainingRets results) {
  std::vector<Span> spans;
  for (size_t i = 0; i < results.size(); ++i) {
    auto given = arguments.get<Any>(i);
    auto result = results.get<Any>(i);
    if (!given.has_value() || !result.has_value() || !Alike(*given, **result)) return {};
    spans.push_back({(*result)->typed_data(), Index(given->element_count())});
    if (given->typed_data() != spans[i].values) std::copy_n(given->typed_data(), spans[i].size, spans[i].values);
  }
  return spans;
}

// The arrays are the parameters, their means, their mean squares, and their gradients.
ffi::Error Optimise(Tokens by_muon, ffi::BufferR0<ffi::S32> count, Number rate, Number decay, ffi::RemainingArgs arrays,
                    ffi::RemainingRets results, Index lanes) {
  const std::vector<Span> state = InPlace(arrays, results);
  const size_t number = by_muon.element_count();
  if (state.size() != 3 * number || arrays.size() != 4 * number) return Misfit();
  for (size_t i = 0; i < number; ++i) {
    const Span params = state[i], mean = state[number + i], square = state[2 * number + i];
    const auto gradient = arrays.get<Any>(3 * number + i);
    const bool fits = gradient.has_value() && Index(gradient->element_count()) == params.size &&
                      mean.size == params.size && square.size == params.size;
    if (!fits) return Misfit();
    const bool is_matrix = by_muon.typed_data()[i] && params.size > 0 && gradient->dimensions().size() >= 2;
    const Index columns = is_matrix ? gradient->dimensions().back() : 0;
    const OptimiserStep step{params.values, mean.values, square.values, gradient->typed_data(), params.size, columns,
                             *count.typed_data(), *rate.typed_data(), *decay.typed_data()};
    if (ffi::Error error = RunIf(true, lanes, step); error.failure()) return error;
  }
  return ffi::Error::Success();
}

ffi::Error Clip(Number limit, ffi::RemainingArgs arrays, ffi::RemainingRets results, Index lanes) {
  const Clipping clipping{InPlace(arrays, results), *limit.typed_data()};
  return RunIf(clipping.arrays.size() == arrays.size(), lanes, clipping);
}

auto WithInput() { return ffi::Ffi::Bind().Arg<Any>().Arg<Places>().Arg<Line>().Arg<Line>(); }
auto WithNetwork() {
  return ffi::Ffi::Bind().Arg<Matrix>().Arg<Matrix>().Arg<Line>().Arg<Matrix>().Arg<Line>().Arg<Matrix>().Arg<Line>();
}
auto WithCell() { return ffi::Ffi::Bind().Arg<Matrix>().Arg<Tokens>().Arg<Matrix>().Arg<Matrix>(); }

template <class Binding>
auto WithWindow(Binding binding) {
  return std::move(binding)
      .template Attr<Index>("stride")
      .template Attr<Index>("top")
      .template Attr<Index>("left")
      .template Attr<Index>("entry")
      .template Attr<Index>("lanes");
}

}  // namespace

extern "C" int ctd_widest_lanes() { return WidestLanes(); }

XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_convolution, Convolve,
                              WithWindow(WithInput().Arg<Block>().Ret<Any>().Ret<Places>().Ret<Line>().Ret<Line>())
                                  .Attr<Index>("share_blanks"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_convolution_back, ConvolveBack,
                              WithWindow(WithInput().Arg<Block>().Arg<Any>().Arg<Places>().Arg<Any>().Arg<Line>()
                                             .Arg<Line>().Ret<Any>().Ret<Line>().Ret<Line>().Ret<Block>()));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_summarise, Summarise, WithInput().Ret<Stack>().Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_summarise_back, SummariseBack,
                              WithInput().Arg<Stack>().Ret<Any>().Ret<Line>().Ret<Line>().Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_perceptron, Perceive,
                              WithNetwork().Ret<Matrix>().Ret<Matrix>().Attr<float>("slope").Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_perceptron_back, PerceiveBack,
                              WithNetwork().Arg<Matrix>().Arg<Matrix>().Ret<Matrix>().Ret<Matrix>().Ret<Line>()
                                  .Ret<Matrix>().Ret<Line>().Ret<Matrix>().Ret<Line>()
                                  .Attr<float>("slope").Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_gru, Recur, WithCell().Arg<Line>().Ret<Matrix>().Ret<Matrix>().Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_gru_back, RecurBack,
                              WithCell().Arg<Matrix>().Ret<Matrix>().Ret<Matrix>().Ret<Matrix>().Ret<Line>()
                                  .Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_lstm, Gate,
                              ffi::Ffi::Bind().Arg<Matrix>().Arg<Matrix>().Arg<Tokens>().Arg<Matrix>().Arg<Tokens>()
                                  .Ret<Matrix>().Ret<Matrix>().Ret<Matrix>().Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_lstm_back, GateBack,
                              ffi::Ffi::Bind().Arg<Matrix>().Arg<Tokens>().Arg<Tokens>().Arg<Matrix>().Arg<Matrix>()
                                  .Arg<Matrix>().Ret<Matrix>().Ret<Matrix>().Ret<Matrix>().Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_threefry, Encrypt,
                              ffi::Ffi::Bind().Arg<Words>().Arg<ffi::BufferR0<ffi::U32>>().Ret<Words>().Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_matmul, MultiplyMatrices,
                              ffi::Ffi::Bind().Arg<Matrix>().Arg<Matrix>().Ret<Matrix>().Attr<Index>("left_flipped")
                                  .Attr<Index>("right_flipped").Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_optimise, Optimise,
                              ffi::Ffi::Bind().Arg<Tokens>().Arg<ffi::BufferR0<ffi::S32>>().Arg<Number>().Arg<Number>()
                                  .RemainingArgs().RemainingRets().Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_clip, Clip,
                              ffi::Ffi::Bind().Arg<Number>().RemainingArgs().RemainingRets().Attr<Index>("lanes"));

}  // namespace ctd
