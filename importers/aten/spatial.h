#pragma once

#include "importers/aten/arguments.h"
#include "importers/aten/expressions.h"
#include "support/type_checks.h"

// PyTorch's signals, images and volumes are [batch?, channels, 1 to 3 spatial axes]. The IR's
// windows slide over [batch, height, width, channels] alone.
namespace q8c::importer {

/// Applies `lower` to x as [batch, spatial axes, channels], and restores PyTorch's order.
inline Value withChannelsLast(const Value& x, int64_t dims,
                              FunctionRef<Value(const Value&)> lower) {
  if (x.error()) return x;
  if (x.rank() != dims + 1 && x.rank() != dims + 2) {
    return makeError("expected an image with {} or {} axes, not {}", dims + 1, dims + 2,
                     toString(x.shape()));
  }
  const bool isBatch = x.rank() == dims + 2;
  const Value result =
      moveAxis(lower(moveAxis(isBatch ? x : unsqueeze(x, 0), 1, dims + 1)), dims + 1, 1);
  return isBatch ? result : squeeze(result, {0});
}

/// An argument with a value for each spatial axis, for which one integer may stand.
inline Result<Ints> perAxis(const Args& args, std::string_view name, int64_t dims, int64_t least) {
  Ints values = args.integers(name);
  if (values.size() == 1) values = Ints(dims, values[0]);
  Q8C_TRY(expectSmallInts(values, dims, least, name));
  return values;
}

/// How a window moves along one axis.
struct Motion {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  /// How far a window of `taps` can move along an axis of `size`.
  [[nodiscard]] Size travel(const Size& size, const Size& taps) const {
    return size + before + after - (taps - 1) * dilation - 1;
  }
};

inline Sliding slidingOf(const Motion& down, const Motion& across) {
  return {{down.stride, across.stride},
          {down.dilation, across.dilation},
          {down.before, across.before, down.after, across.after}};
}

/// The transpose of a convolution: spreads its result back over an image of that shape.
Value convolveBack(const Value& result, const Value& weight, const ConvOp& conv,
                   const Shape& image);

}  // namespace q8c::importer
