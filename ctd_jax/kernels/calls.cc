// The kernels as XLA custom calls. Each checks every shape before it touches memory.

#include <initializer_list>

#include "convolution.h"
#include "dispatch.h"
#include "xla/ffi/api/ffi.h"

namespace ctd {
namespace {

namespace ffi = xla::ffi;
using Line = ffi::BufferR1<ffi::F32>;
using Table = ffi::BufferR3<ffi::F32>;
using Block = ffi::BufferR4<ffi::F32>;
template <class Buffer>
using Out = ffi::Result<Buffer>;

template <class Buffer>
bool Is(const Buffer& buffer, std::initializer_list<Index> shape) {
  return std::equal(shape.begin(), shape.end(), buffer.dimensions().begin(), buffer.dimensions().end());
}

bool Is(const Block& block, const Maps& maps) { return Is(block, {maps.count, maps.height, maps.width, maps.channels}); }

bool Have(Index channels, std::initializer_list<Line> lines) {
  return std::all_of(lines.begin(), lines.end(), [&](const Line& line) { return Is(line, {channels}); });
}

Maps MapsOf(const Block& block) {
  const auto shape = block.dimensions();
  return {shape[0], shape[1], shape[2], shape[3]};
}

bool Fits(const Geometry& g, const Block& kernel) {
  return g.in.count > 0 && g.in.count == g.out.count && g.in.image() > 0 && g.out.image() > 0 && g.size > 0 &&
         g.stride > 0 && g.top >= 0 && g.left >= 0 && g.entry >= kAsItIs && g.entry <= kActivatedAndPooled &&
         Is(kernel, {g.size, g.size, g.in.channels, g.out.channels});
}

template <class Kernel>
ffi::Error RunIf(bool fits, Index lanes, const Kernel& kernel) {
  if (!fits) return ffi::Error::InvalidArgument("The shapes given to a ctd-jax kernel do not fit one another.");
  if (lanes > WidestLanes()) return ffi::Error::InvalidArgument("This CPU lacks the vectors that were asked for.");
  try {
    Run(kernel, lanes);
  } catch (const std::bad_alloc&) {
    return ffi::Error(ffi::ErrorCode::kResourceExhausted, "A ctd-jax kernel ran out of memory.");
  }
  return ffi::Error::Success();
}

ffi::Error Convolve(Block in, Line gain, Line shift, Block kernel, Out<Block> out, Out<Line> sums, Out<Line> squares,
                    Index stride, Index top, Index left, Index entry, Index lanes) {
  const Geometry g{MapsOf(in), MapsOf(*out), kernel.dimensions()[0], stride, top, left, entry};
  return RunIf(Fits(g, kernel) && Have(g.in.channels, {gain, shift}) && Have(g.out.channels, {*sums, *squares}), lanes,
               Convolution{g, in.typed_data(), gain.typed_data(), shift.typed_data(), kernel.typed_data(),
                           out->typed_data(), sums->typed_data(), squares->typed_data()});
}

// An empty `by_in` says that the input needs no gradient.
ffi::Error ConvolveBack(Block in, Line gain, Line shift, Block kernel, Block out, Block by_out, Line by_sums,
                        Line by_squares, Out<Block> by_in, Out<Line> by_gain, Out<Line> by_shift, Out<Block> by_kernel,
                        Index stride, Index top, Index left, Index entry, Index lanes) {
  const Geometry g{MapsOf(in), MapsOf(out), kernel.dimensions()[0], stride, top, left, entry};
  const bool wanted = by_in->element_count() > 0;
  return RunIf(Fits(g, kernel) && Fits(g, *by_kernel) && Is(by_out, g.out) && (!wanted || Is(*by_in, g.in)) &&
                   Have(g.in.channels, {gain, shift, *by_gain, *by_shift}) &&
                   Have(g.out.channels, {by_sums, by_squares}),
               lanes,
               ConvolutionGradient{g, in.typed_data(), gain.typed_data(), shift.typed_data(), kernel.typed_data(),
                                   out.typed_data(), by_out.typed_data(), by_sums.typed_data(), by_squares.typed_data(),
                                   wanted ? by_in->typed_data() : nullptr, by_gain->typed_data(),
                                   by_shift->typed_data(), by_kernel->typed_data()});
}

bool Summarises(const Table& table, const Maps& maps) {
  return maps.image() > 0 && Is(table, {maps.count, 1 + maps.width + maps.height, maps.channels});
}

ffi::Error Summarise(Block in, Line gain, Line shift, Out<Table> out, Index lanes) {
  const Maps maps = MapsOf(in);
  return RunIf(Summarises(*out, maps) && Have(maps.channels, {gain, shift}), lanes,
               Summary{maps, in.typed_data(), gain.typed_data(), shift.typed_data(), out->typed_data()});
}

ffi::Error SummariseBack(Block in, Line gain, Line shift, Table by_out, Out<Block> by_in, Out<Line> by_gain,
                         Out<Line> by_shift, Index lanes) {
  const Maps maps = MapsOf(in);
  return RunIf(Summarises(by_out, maps) && Is(*by_in, maps) && Have(maps.channels, {gain, shift, *by_gain, *by_shift}),
               lanes,
               SummaryGradient{maps, in.typed_data(), gain.typed_data(), shift.typed_data(), by_out.typed_data(),
                               by_in->typed_data(), by_gain->typed_data(), by_shift->typed_data()});
}

auto WithMaps() { return ffi::Ffi::Bind().Arg<Block>().Arg<Line>().Arg<Line>(); }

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

XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_convolve, Convolve,
                              WithWindow(WithMaps().Arg<Block>().Ret<Block>().Ret<Line>().Ret<Line>()));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_convolve_back, ConvolveBack,
                              WithWindow(WithMaps().Arg<Block>().Arg<Block>().Arg<Block>().Arg<Line>().Arg<Line>()
                                             .Ret<Block>().Ret<Line>().Ret<Line>().Ret<Block>()));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_summarise, Summarise, WithMaps().Ret<Table>().Attr<Index>("lanes"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(ctd_summarise_back, SummariseBack,
                              WithMaps().Arg<Table>().Ret<Block>().Ret<Line>().Ret<Line>().Attr<Index>("lanes"));

}  // namespace ctd
