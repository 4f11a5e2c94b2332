#include <cmath>

#include "importers/aten/indices.h"
#include "importers/aten/table.h"
#include "support/type_checks.h"

namespace q8c::importer {
namespace {

enum class Filter : uint8_t { Nearest, NearestExact, Linear, Cubic };

/// One of the entries that a sample mixes. The weight is None if it is the only one.
struct Tap {
  Value index;
  Value weight;
};
using Taps = std::vector<Tap>;

/// Keys' cubic at a distance that is not negative.
Value cubicWeight(const Value& distance, double a) {
  const Value inner = add(mul(sub(mul(distance, a + 2), a + 3), square(distance)), 1);
  const Value outer = mul(sub(mul(add(mul(sub(distance, 5), distance), 8), distance), 4), a);
  const Value beyond = where(less(distance, 2), outer, 0);
  return where(less(distance, 1), inner, beyond);
}

/// The whole places around `place`, still as floats and perhaps outside of the axis.
Taps tapsAround(const Value& place, Filter filter) {
  constexpr double kSharpness = -0.75;
  const Value below = unary(UnaryFn::Floor, place);
  const Value fraction = sub(place, below);
  if (filter == Filter::Linear) return {{below, sub(1, fraction)}, {add(below, 1), fraction}};
  Taps taps;
  for (int offset = -1; offset <= 2; ++offset) {
    taps.push_back(
        {add(below, offset), cubicWeight(unary(UnaryFn::Abs, sub(fraction, offset)), kSharpness)});
  }
  return taps;
}

Value nearestEntry(const Value& place, const Size& size) {
  return clamp(cast(place, DType::Int64), 0, size - 1);
}

/// How one axis is resized.
struct Resize {
  Size from;
  Size to;
  /// What the model asked for, if it did; it need not be to / from.
  std::optional<double> factor;
  bool alignsCorners;
  /// The factor counts for nothing if the size stays or doubles, which only a call can tell.
  bool mayDropFactor = false;

  [[nodiscard]] Value step(Builder& builder) const {
    if (alignsCorners)
      return div(builder.convert((from - 1) * min(to - 1, 1), DType::Float32), max(to - 1, 1));
    if (factor && !mayDropFactor) return builder.convert(1 / *factor, DType::Float32);
    Value ratio = div(builder.convert(from, DType::Float32), to);
    if (!factor) return ratio;
    return where(equal(ratio, 1.0), 1.0, where(equal(ratio, 0.5), 0.5, 1 / *factor));
  }
};

Taps plainTaps(Builder& builder, const Resize& resize, Filter filter) {
  const Value step = resize.step(builder);
  const Value indices = toFloat(iota(builder, resize.to));
  if (filter == Filter::Nearest) return {{mul(indices, step), {}}};
  if (resize.alignsCorners) return tapsAround(mul(indices, step), filter);
  const Value centres = mul(add(indices, 0.5), step);
  if (filter == Filter::NearestExact) return {{centres, {}}};
  const Value places = sub(centres, 0.5);
  return tapsAround(filter == Filter::Linear ? clamp(places, 0, {}) : places, filter);
}

/// Pillow's filters, which widen as they shrink an image.
Result<Taps> antialiasedTaps(Builder& builder, const Resize& resize, Filter filter) {
  constexpr double kSharpness = -0.5;
  constexpr int64_t kMostTaps = 1 << 10;
  const int64_t radius = filter == Filter::Linear ? 1 : 2;
  const int64_t shrinks = (resize.alignsCorners ? ceilDiv(resize.from, max(resize.to - 1, 1))
                                                : floorDiv(resize.from, resize.to) + 1)
                              .range()
                              .max;
  if (shrinks > kMostTaps)
    return makeError("antialiasing needs a bound on the input's size; export it with a max");
  const Value step = resize.step(builder);
  const Value widening = clamp(step, 1, {});
  const Value centres = mul(add(iota(builder, resize.to), 0.5), step);
  const Value first =
      clamp(unary(UnaryFn::Trunc, add(sub(centres, mul(widening, radius)), 0.5)), 0, {});
  Taps taps;
  Value total = 0;
  for (int64_t i = 0; i <= 2 * radius * (shrinks + 1); ++i) {
    const Value place = add(first, i);
    const Value distance = unary(UnaryFn::Abs, div(add(sub(place, centres), 0.5), widening));
    const Value weight = filter == Filter::Linear ? clamp(sub(1, distance), 0, {})
                                                  : cubicWeight(distance, kSharpness);
    taps.push_back({place, where(less(place, resize.from), weight, 0)});
    total = add(total, taps.back().weight);
  }
  for (Tap& tap : taps) tap.weight = div(tap.weight, total);
  return taps;
}

Value mix(const Value& x, int64_t axis, const Taps& taps) {
  Value sum;
  for (const Tap& tap : taps) {
    Value term = gather(x, axis, nearestEntry(tap.index, x.size(axis)));
    if (!tap.weight.isNone()) term = mul(term, withAxesAfter(tap.weight, x.rank() - 1 - axis));
    sum = sum.isNone() ? term : add(sum, term);
  }
  return sum;
}

/// floor(size * factor) as PyTorch computes it, in double.
Result<Size> scaledSize(const Size& size, double factor) {
  constexpr int64_t kLongestAxis = 1 << 20;
  if (!(factor > 0 && factor < kLongestAxis))
    return makeError("the scale factor cannot be {}", factor);
  return toInteger(UnaryFn::Floor, Real(RealFn::Mul, factor, Real(size)));
}

Result<Resize> resizeOf(const Args& args, int64_t dims, int64_t index) {
  Resize resize{args.self().size(index - dims),
                0,
                {},
                args.takes("align_corners") && args.flag("align_corners")};
  const Shape sizes = args.sizes("output_size");
  if (std::ssize(sizes) == dims) {
    resize.to = sizes[index];
    // The overloads without "vec" end in an optional factor for each axis.
    const int64_t firstFactor = args.takes("align_corners") ? 3 : 2;
    if (!args.takes("scale_factors")) resize.factor = args.at(firstFactor + index).literal();
    if (resize.factor <= 0) resize.factor.reset();
  } else if (args.takes("scale_factors") && std::ssize(args.values("scale_factors")) == dims) {
    const Value& factor = args.values("scale_factors")[index];
    resize.to = Q8C_TRY(scaledSize(resize.from, *factor.literal()));
    resize.factor = factor.literal();
  } else {
    return makeError("expected {} output sizes or scale factors", dims);
  }
  return resize;
}

template <int Dims, Filter Kind, bool Antialiases = false>
Value lowerUpsample(const Args& args) {
  Value x = args.self();
  if (x.rank() != Dims + 2)
    return makeError("expected {} axes, not {}", Dims + 2, toString(x.shape()));
  if (Kind >= Filter::Linear && !isFloat(x.dtype()))
    return makeError("interpolating integer tensors is not supported; convert them to float");
  std::array<Resize, Dims> resizes{};
  for (int64_t i = 0; i < Dims; ++i) resizes[i] = Q8C_TRY(resizeOf(args, Dims, i));
  // PyTorch's kernel for small images ignores a factor that rounds to the same size, or twice it.
  constexpr int64_t kSmallImage = 128;
  const bool isSmall =
      Dims == 2 && (resizes.front().to + resizes.back().to).example() <= kSmallImage;
  for (int64_t i = Dims - 1; i >= 0; --i) {
    Resize& resize = resizes[i];
    if (Kind == Filter::Nearest && isSmall &&
        (resize.to == resize.from || resize.to == resize.from * 2))
      resize.factor.reset();
    resize.mayDropFactor = Kind == Filter::Nearest && isSmall &&
                           std::fmod(resize.factor.value_or(1), 1) != 0 &&
                           !(resize.from.isConstant() && resize.to.isConstant());
    if (resize.from == resize.to && (Kind == Filter::Linear || resize.factor.value_or(1) == 1))
      continue;
    x = mix(x, 2 + i,
            Antialiases ? Q8C_TRY(antialiasedTaps(args.builder(), resize, Kind))
                        : plainTaps(args.builder(), resize, Kind));
  }
  return x;
}

enum class Outside : uint8_t { Zeros, Border, Reflection };

/// Brings a place back into an axis, unless there are zeros outside.
Value confine(const Value& place, const Size& size, Outside outside, bool alignsCorners) {
  if (outside == Outside::Zeros) return place;
  Value inside = place;
  if (outside == Outside::Reflection) {
    const double edge = alignsCorners ? 0 : -0.5;
    const Size span = max(alignsCorners ? size - 1 : size, 1);
    const Value phase = binary(BinaryFn::Remainder, sub(place, edge), span * 2);
    inside = add(sub(span, unary(UnaryFn::Abs, sub(phase, span))), edge);
  }
  return clamp(inside, 0, size - 1);
}

Taps gridTaps(const Args& args, const Value& coordinates, const Size& size) {
  const auto outside = static_cast<Outside>(args.integer("padding_mode"));
  const bool aligns = args.flag("align_corners");
  const Value shifted = add(coordinates, 1);
  const Value place = aligns ? mul(div(shifted, 2), size - 1) : div(sub(mul(shifted, size), 1), 2);
  const int64_t mode = args.integer("interpolation_mode");
  Taps taps;
  if (mode == 0) taps = tapsAround(confine(place, size, outside, aligns), Filter::Linear);
  if (mode == 1) taps = {{unary(UnaryFn::Round, confine(place, size, outside, aligns)), 1.0}};
  if (mode == 2) taps = tapsAround(place, Filter::Cubic);
  for (Tap& tap : taps) {
    const Value whole = mode == 2 ? confine(tap.index, size, outside, aligns) : tap.index;
    tap.index = nearestEntry(whole, size);
    tap.weight = where(equal(tap.index, whole), tap.weight, 0);
  }
  return taps;
}

Value lowerGridSample(const Args& args) {
  const Value& x = args.self();
  const Value& grid = args["grid"];
  const int64_t dims = x.rank() - 2;
  if (dims < 2 || dims > 3 || grid.rank() != x.rank() || grid.size(-1) != dims) {
    return makeError("the grid {} does not fit the input {}", toString(grid.shape()),
                     toString(x.shape()));
  }
  Q8C_TRY(expectSameSize(x.size(0), grid.size(0), "the batch sizes"));
  for (const char* mode : {"interpolation_mode", "padding_mode"}) {
    if (args.integer(mode) < 0 || args.integer(mode) > 2)
      return makeError("{} must be 0, 1 or 2", mode);
  }
  Taps corners{{iotaBefore(args.builder(), x.size(0), dims), {}}};
  for (int64_t i = 0; i < dims; ++i) {
    const Taps taps = gridTaps(args, select(grid, dims + 1, dims - 1 - i), x.size(2 + i));
    for (const Tap& corner : std::exchange(corners, {})) {
      const Value row = mul(corner.index, x.size(2 + i));
      for (const Tap& tap : taps)
        corners.push_back(
            {add(row, tap.index), i == 0 ? tap.weight : mul(corner.weight, tap.weight)});
    }
  }
  const Value pixels = mergeAxes(moveAxis(x, 1, dims + 1), 0, dims + 1);
  Value sum = 0;
  for (const Tap& corner : corners) {
    const Value weight = withAxesAfter(corner.weight, 1);
    sum = add(mul(gather(pixels, 0, corner.index), weight), sum);
  }
  return moveAxis(sum, dims + 1, 1);
}

/// Not a matmul, which would round the coordinates to int8.
Value lowerAffineGrid(const Args& args) {
  const Value& theta = args["theta"];
  const Shape size = args.sizes("size");
  const int64_t dims = std::ssize(size) - 2;
  if (dims < 2 || dims > 3 || theta.rank() != 3 || theta.size(2) != dims + 1) {
    return makeError("theta {} does not fit the size {}", toString(theta.shape()), toString(size));
  }
  const auto column = [&](int64_t index) {
    return regroup(select(theta, 2, index), 1, 0, Shape(dims, 1));
  };
  Value grid = column(dims);
  for (int64_t i = 0; i < dims; ++i) {
    const Size& count = size[2 + i];
    const Value doubled = sub(mul(iotaBefore(args.builder(), count, dims - i), 2), count - 1);
    const Value coordinates = div(doubled, args.flag("align_corners") ? max(count - 1, 1) : count);
    grid = add(grid, mul(column(dims - 1 - i), coordinates));
  }
  return grid;
}

constexpr OpEntry kResamplingOps[] = {
    {"upsample_nearest1d(Tensor self, SymInt[1] output_size, float? scales=None) -> Tensor",
     lowerUpsample<1, Filter::Nearest>},
    {"upsample_nearest1d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> "
     "Tensor",
     lowerUpsample<1, Filter::Nearest>},
    {"upsample_nearest2d(Tensor self, SymInt[2] output_size, float? scales_h=None, float? "
     "scales_w=None) -> Tensor",
     lowerUpsample<2, Filter::Nearest>},
    {"upsample_nearest2d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> "
     "Tensor",
     lowerUpsample<2, Filter::Nearest>},
    {"upsample_nearest3d(Tensor self, SymInt[3] output_size, float? scales_d=None, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     lowerUpsample<3, Filter::Nearest>},
    {"upsample_nearest3d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> "
     "Tensor",
     lowerUpsample<3, Filter::Nearest>},
    {"_upsample_nearest_exact1d(Tensor self, SymInt[1] output_size, float? scales=None) -> Tensor",
     lowerUpsample<1, Filter::NearestExact>},
    {"_upsample_nearest_exact1d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) "
     "-> Tensor",
     lowerUpsample<1, Filter::NearestExact>},
    {"_upsample_nearest_exact2d(Tensor self, SymInt[2] output_size, float? scales_h=None, float? "
     "scales_w=None) -> Tensor",
     lowerUpsample<2, Filter::NearestExact>},
    {"_upsample_nearest_exact2d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) "
     "-> Tensor",
     lowerUpsample<2, Filter::NearestExact>},
    {"_upsample_nearest_exact3d(Tensor self, SymInt[3] output_size, float? scales_d=None, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     lowerUpsample<3, Filter::NearestExact>},
    {"_upsample_nearest_exact3d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) "
     "-> Tensor",
     lowerUpsample<3, Filter::NearestExact>},
    {"upsample_linear1d(Tensor self, SymInt[1] output_size, bool align_corners, float? "
     "scales=None) -> Tensor",
     lowerUpsample<1, Filter::Linear>},
    {"upsample_linear1d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? "
     "scale_factors) -> Tensor",
     lowerUpsample<1, Filter::Linear>},
    {"upsample_bilinear2d(Tensor self, SymInt[2] output_size, bool align_corners, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     lowerUpsample<2, Filter::Linear>},
    {"upsample_bilinear2d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? "
     "scale_factors) -> Tensor",
     lowerUpsample<2, Filter::Linear>},
    {"upsample_trilinear3d(Tensor self, SymInt[3] output_size, bool align_corners, float? "
     "scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor",
     lowerUpsample<3, Filter::Linear>},
    {"upsample_trilinear3d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? "
     "scale_factors) -> Tensor",
     lowerUpsample<3, Filter::Linear>},
    {"upsample_bicubic2d(Tensor self, SymInt[2] output_size, bool align_corners, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     lowerUpsample<2, Filter::Cubic>},
    {"upsample_bicubic2d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? "
     "scale_factors) -> Tensor",
     lowerUpsample<2, Filter::Cubic>},
    {"_upsample_bilinear2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     lowerUpsample<2, Filter::Linear, true>},
    {"_upsample_bilinear2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
     "float[]? scale_factors) -> Tensor",
     lowerUpsample<2, Filter::Linear, true>},
    {"_upsample_bicubic2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     lowerUpsample<2, Filter::Cubic, true>},
    {"_upsample_bicubic2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? "
     "scale_factors) -> Tensor",
     lowerUpsample<2, Filter::Cubic, true>},
    {"grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool "
     "align_corners) -> Tensor",
     lowerGridSample},
    {"grid_sampler_2d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool "
     "align_corners) -> Tensor",
     lowerGridSample},
    {"grid_sampler_3d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool "
     "align_corners) -> Tensor",
     lowerGridSample},
    {"affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners) -> Tensor",
     lowerAffineGrid},
};

}  // namespace

OpTable resamplingOps() { return kResamplingOps; }

}  // namespace q8c::importer
