#include "importers/aten/indices.h"
#include "importers/aten/spatial.h"
#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

/// A pool along one axis.
struct Window {
  int64_t taps = 1;
  Motion motion{};
};

Result<std::vector<Window>> windowsOf(const Args& args, int64_t dims) {
  const Ints kernel = Q8C_TRY(perAxis(args, "kernel_size", dims, 1));
  const Ints stride =
      args.values("stride").empty() ? kernel : Q8C_TRY(perAxis(args, "stride", dims, 1));
  const Ints dilation =
      args.takes("dilation") ? Q8C_TRY(perAxis(args, "dilation", dims, 1)) : Ints(dims, 1);
  const Ints padding = Q8C_TRY(perAxis(args, "padding", dims, 0));
  std::vector<Window> windows;
  windows.reserve(dims);
  for (int64_t i = 0; i < dims; ++i)
    windows.push_back({kernel[i], {stride[i], dilation[i], padding[i], padding[i]}});
  return windows;
}

/// Makes the op that pools images along two spatial axes, either of which may be absent.
using PoolMaker =
    FunctionRef<Op(const Value& images, std::optional<size_t> down, std::optional<size_t> across)>;

/// A volume is pooled image by image, and then along its depth.
Value pool(const Value& self, int64_t dims, PoolMaker make) {
  return withChannelsLast(self, dims, [&](const Value& x) {
    const auto apply = [&](const Value& images, std::optional<size_t> down,
                           std::optional<size_t> across) {
      return emit(make(images, down, across), {images});
    };
    if (dims == 1) return squeeze(apply(unsqueeze(x, 1), {}, 0), {1});
    if (dims == 2) return apply(x, 0, 1);
    const Value images = apply(mergeAxes(x, 0, 2), 1, 2);
    const Size pixels = images.size(1) * images.size(2);
    const Value volume = apply(reshape(images, {x.size(0), x.size(1), pixels, x.size(4)}), 0, {});
    return regroup(volume, 2, 1, {images.size(1), images.size(2)});
  });
}

PoolWindow windowOver(const Args& args, const std::vector<Window>& windows,
                      std::optional<size_t> down, std::optional<size_t> across) {
  const Window rows = down ? windows[*down] : Window();
  const Window columns = across ? windows[*across] : Window();
  return {
      {rows.taps, columns.taps}, slidingOf(rows.motion, columns.motion), args.flag("ceil_mode")};
}

template <int Dims>
Value lowerAvgPool(const Args& args) {
  const std::vector<Window> windows = Q8C_TRY(windowsOf(args, Dims));
  const bool overrides = args.isGiven("divisor_override");
  const int64_t divisor = overrides ? args.integer("divisor_override") : 0;
  if (overrides && divisor == 0) return makeError("the divisor cannot be 0");
  if (!isFloat(args.self().dtype()))
    return makeError("averages of integer tensors are not supported; convert them to float");
  return pool(args.self(), Dims, [&](const Value& /*images*/, auto down, auto across) {
    return AvgPoolOp{windowOver(args, windows, down, across), args.flag("count_include_pad"),
                     overrides && !across ? 1 : divisor};
  });
}

Result<Shape> outputSizeOf(const Args& args, int64_t dims) {
  Shape size = args.sizes("output_size");
  if (std::ssize(size) != dims) return makeError("output_size needs {} values", dims);
  return size;
}

template <int Dims>
Value lowerAdaptiveAvgPool(const Args& args) {
  const Shape size = Q8C_TRY(outputSizeOf(args, Dims));
  return pool(args.self(), Dims, [&](const Value& images, auto down, auto across) {
    return AdaptiveAvgPoolOp{down ? size[*down] : images.size(1),
                             across ? size[*across] : images.size(2)};
  });
}

/// The maxima of any windows, and their places within each channel. `taps` holds the indices
/// [windows, taps] for each spatial axis.
Result<Values> maximaOver(const Value& x, const Values& taps) {
  const int64_t dims = std::ssize(taps);
  const int64_t first = x.rank() - dims;
  Value places;
  for (int64_t i = 0; i < dims; ++i) {
    Shape shape(2 * dims, 1);
    shape[i] = taps[i].size(0);
    shape[dims + i] = taps[i].size(1);
    const Value own = reshape(taps[i], shape);
    places = i == 0 ? own : add(mul(places, x.size(first + i)), own);
  }
  places = mergeAxes(places, dims, dims);
  const Value windows = gather(mergeAxes(x, first, dims), first, places);
  if (windows.error()) return *windows.error();
  const Ints last{x.rank()};
  const Value winners = emit(ArgExtremeOp{last[0], true}, {windows});
  const Value everyPlace = expand(places, windows.shape());
  const Value chosen = positionsAlong(everyPlace, last[0], winners);
  return Values{squeeze(reduce(ReduceFn::Max, windows, last), last),
                squeeze(gather(flatten(everyPlace), 0, chosen), last)};
}

/// A tap on the padding repeats the window's nearest real one.
Value tapsOf(Builder& builder, const Window& window, const Size& count, const Size& size) {
  const Motion& motion = window.motion;
  const Value taps = sub(windowIndices(builder, count, window.taps, motion.stride, motion.dilation),
                         motion.before);
  const Value lowest = binary(BinaryFn::Remainder, taps, motion.dilation);
  const Value highest =
      sub(size - 1, binary(BinaryFn::Remainder, sub(size - 1, taps), motion.dilation));
  return minimum(maximum(taps, lowest), highest);
}

template <int Dims>
Result<Values> lowerMaxPoolWithIndices(const Args& args) {
  const Value& x = args.self();
  const std::vector<Window> windows = Q8C_TRY(windowsOf(args, Dims));
  const Value maxima = pool(toFloat(x), Dims, [&](const Value& /*images*/, auto down, auto across) {
    return MaxPoolOp{windowOver(args, windows, down, across)};
  });
  if (maxima.error()) return *maxima.error();
  Values taps;
  for (int i = 0; i < Dims; ++i)
    taps.push_back(tapsOf(args.builder(), windows[i], maxima.size(i - Dims), x.size(i - Dims)));
  Values results = Q8C_TRY(maximaOver(x, taps));
  if (isFloat(x.dtype())) results[0] = maxima;
  return results;
}

template <int Dims>
Value lowerMaxPool(const Args& args) {
  return Q8C_TRY(lowerMaxPoolWithIndices<Dims>(args))[0];
}

template <int Dims>
Result<Values> lowerAdaptiveMaxPool(const Args& args) {
  const Value& x = args.self();
  const Shape counts = Q8C_TRY(outputSizeOf(args, Dims));
  if (x.rank() <= Dims) return makeError("expected at least {} axes", Dims + 1);
  Values taps;
  for (int i = 0; i < Dims; ++i) {
    const Size size = x.size(i - Dims);
    const Size& count = counts[i];
    const Value scaledStarts = mul(iotaBefore(args.builder(), count, 1), size);
    const Value lasts = binary(BinaryFn::FloorDiv, add(scaledStarts, size - 1), max(count, 1));
    const Value starts = binary(BinaryFn::FloorDiv, scaledStarts, max(count, 1));
    const Size widest = ceilDiv(size, max(count, 1)) + (mod(size, count) == 0 ? 0 : 1);
    taps.push_back(minimum(add(starts, iota(args.builder(), widest)), lasts));
  }
  Values results = Q8C_TRY(maximaOver(x, taps));
  if (elementCount(counts) == 1) {
    const Ints axes = allAxes(x.rank());
    results[0] = reduce(ReduceFn::Max, x, {axes.end() - Dims, axes.end()});
  }
  return results;
}

template <int Dims>
Value lowerMaxUnpool(const Args& args) {
  const Value& x = args.self();
  const Shape size = Q8C_TRY(outputSizeOf(args, Dims));
  const int64_t first = x.rank() - Dims;
  if (first < 1 || args["indices"].rank() != x.rank())
    return makeError("expected values and indices with at least {} axes", Dims + 1);
  Shape shape = x.shape();
  shape.resize(first);
  shape.push_back(elementCount(size));
  const Value zeros = full(args.builder(), shape, 0, x.dtype());
  const Value positions = positionsAlong(zeros, first, mergeAxes(args["indices"], first, Dims));
  return regroup(scatter(ScatterFn::Replace, zeros, positions, mergeAxes(x, first, Dims)), first, 1,
                 size);
}

constexpr OpEntry kPoolingOps[] = {
    {"max_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], int[1] "
     "dilation=[1], bool ceil_mode=False) -> Tensor",
     lowerMaxPool<1>},
    {"max_pool1d_with_indices(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] "
     "padding=[0], int[1] dilation=[1], bool ceil_mode=False) -> (Tensor, Tensor)",
     lowerMaxPoolWithIndices<1>},
    {"avg_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], bool "
     "ceil_mode=False, bool count_include_pad=True) -> Tensor",
     lowerAvgPool<1>},
    {"adaptive_avg_pool1d(Tensor self, int[1] output_size) -> Tensor", lowerAdaptiveAvgPool<1>},
    {"adaptive_max_pool1d(Tensor self, int[1] output_size) -> (Tensor, Tensor)",
     lowerAdaptiveMaxPool<1>},

    {"max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] "
     "dilation=1, bool ceil_mode=False) -> Tensor",
     lowerMaxPool<2>},
    {"max_pool2d_with_indices(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, "
     "int[2] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
     lowerMaxPoolWithIndices<2>},
    {"avg_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool "
     "ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor",
     lowerAvgPool<2>},
    {"adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor", lowerAdaptiveAvgPool<2>},
    {"_adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor", lowerAdaptiveAvgPool<2>},
    {"adaptive_max_pool2d(Tensor self, int[2] output_size) -> (Tensor, Tensor)",
     lowerAdaptiveMaxPool<2>},
    {"max_unpool2d(Tensor self, Tensor indices, SymInt[2] output_size) -> Tensor",
     lowerMaxUnpool<2>},

    {"max_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] "
     "dilation=1, bool ceil_mode=False) -> Tensor",
     lowerMaxPool<3>},
    {"max_pool3d_with_indices(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, "
     "int[3] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
     lowerMaxPoolWithIndices<3>},
    {"avg_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool "
     "ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor",
     lowerAvgPool<3>},
    {"adaptive_avg_pool3d(Tensor self, SymInt[3] output_size) -> Tensor", lowerAdaptiveAvgPool<3>},
    {"_adaptive_avg_pool3d(Tensor self, SymInt[3] output_size) -> Tensor", lowerAdaptiveAvgPool<3>},
    {"adaptive_max_pool3d(Tensor self, int[3] output_size) -> (Tensor, Tensor)",
     lowerAdaptiveMaxPool<3>},
    {"max_unpool3d(Tensor self, Tensor indices, SymInt[3] output_size, int[3] stride, int[3] "
     "padding) -> Tensor",
     lowerMaxUnpool<3>},
};

}  // namespace

OpTable poolingOps() { return kPoolingOps; }

}  // namespace q8c::importer
