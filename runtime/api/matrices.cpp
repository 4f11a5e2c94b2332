#include "q8c/runtime/matrices.h"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace q8c::detail {
namespace {

/// Keeps every offset, and every buffer that a product needs, far within int64.
constexpr int64_t kMaxExtent = int64_t{1} << 48;

struct Axis {
  int64_t size;
  int64_t stride;
};

std::array<Axis, 3> axesOf(const MatrixPlace& place) {
  const Matrices<const void>& m = place.view;
  return {{{m.batches, m.batchStride}, {m.rows, m.rowStride}, {m.columns, m.columnStride}}};
}

bool isEmpty(const MatrixPlace& place) {
  return place.view.batches == 0 || place.view.rows == 0 || place.view.columns == 0;
}

std::string shapeOf(const MatrixPlace& place) {
  const Matrices<const void>& m = place.view;
  return m.batches == 1 ? fmt::format("[{}, {}]", m.rows, m.columns)
                        : fmt::format("[{}, {}, {}]", m.batches, m.rows, m.columns);
}

Status checkPlace(std::string_view name, const MatrixPlace& place) {
  int64_t elements = 1;
  for (const auto& [size, stride] : axesOf(place)) {
    if (size < 0) return makeError("{} has a negative size: {}", name, shapeOf(place));
    const int64_t count = std::max<int64_t>(size, 1);
    if (count > kMaxExtent / elements || stride > kMaxExtent / count ||
        stride < -kMaxExtent / count) {
      return makeError("{} spans more than 2^48 elements; check its sizes and strides", name);
    }
    elements *= count;
  }
  if (place.view.data == nullptr && !isEmpty(place)) return makeError("{} is null", name);
  return {};
}

/// True unless each axis steps over all that the ones with smaller strides reach.
bool mayOverlapItself(const MatrixPlace& place) {
  std::array<Axis, 3> axes = axesOf(place);
  for (Axis& axis : axes) axis.stride = std::abs(axis.stride);
  std::sort(axes.begin(), axes.end(), [](Axis a, Axis b) { return a.stride < b.stride; });
  int64_t reach = 0;
  for (const auto& [size, stride] : axes) {
    if (size > 1 && stride <= reach) return true;
    reach += (size - 1) * stride;
  }
  return false;
}

struct Addresses {
  uintptr_t first;
  uintptr_t end;
};

Addresses addressesOf(const MatrixPlace& place) {
  const auto origin = reinterpret_cast<uintptr_t>(place.view.data);
  Addresses span{origin, origin + place.elementBytes};
  for (const auto& [size, stride] : axesOf(place))
    (stride < 0 ? span.first : span.end) += (size - 1) * stride * place.elementBytes;
  return span;
}

Status checkApart(std::string_view name, const MatrixPlace& operand, const MatrixPlace& result) {
  if (isEmpty(operand)) return {};
  const Addresses read = addressesOf(operand);
  const Addresses written = addressesOf(result);
  if (read.end <= written.first || written.end <= read.first) return {};
  return makeError("the result lies within the memory of {}; give it a buffer of its own", name);
}

MatrixPlace placeOf(std::span<const float> terms) {
  return Matrices<const float>{terms.data(), 1, std::ssize(terms)};
}

Status checkScales(const Scales& scales, const Matrices<const void>& result) {
  const int64_t count = std::ssize(scales.rows);
  if (count != 1 && count != result.rows && count != result.batches * result.rows) {
    return makeError("there are {} row scales for {} rows; give one for each row, or one for all",
                     count, result.batches * result.rows);
  }
  if (!scales.columns.empty() && std::ssize(scales.columns) != result.columns) {
    return makeError("there are {} column scales for {} columns", scales.columns.size(),
                     result.columns);
  }
  if (!scales.bias.empty() && std::ssize(scales.bias) != result.columns)
    return makeError("there are {} biases for {} columns", scales.bias.size(), result.columns);
  return {};
}

}  // namespace

Status checkDepth(int64_t depth) {
  if (depth <= kMaxIntMatmulDepth) return {};
  return makeError(
      "K is {}, and a sum of more than {} products could overflow int32; multiply it in parts",
      depth, kMaxIntMatmulDepth);
}

Status checkSecondOperand(const MatrixPlace& b) {
  Q8C_TRY(checkPlace("b", b));
  return checkDepth(b.view.rows);
}

Status checkMatmul(const MatrixPlace& a, const MatrixPlace& b, bool isPacked, const Scales* scales,
                   const MatrixPlace& result) {
  Q8C_TRY(checkPlace("a", a));
  if (!isPacked) Q8C_TRY(checkSecondOperand(b));
  Q8C_TRY(checkPlace("the result", result));
  const int64_t batches = a.view.batches == 1 ? b.view.batches : a.view.batches;
  if (a.view.columns != b.view.rows || (b.view.batches != 1 && b.view.batches != batches))
    return makeError("cannot multiply {} by {}", shapeOf(a), shapeOf(b));
  if (result.view.batches != batches || result.view.rows != a.view.rows ||
      result.view.columns != b.view.columns) {
    return makeError("the product of {} and {} does not have the result's shape, {}", shapeOf(a),
                     shapeOf(b), shapeOf(result));
  }
  if (scales != nullptr) Q8C_TRY(checkScales(*scales, result.view));
  if (isEmpty(result)) return {};

  if (mayOverlapItself(result)) return makeError("the result's strides make its elements overlap");
  Q8C_TRY(checkApart("a", a, result));
  if (!isPacked) Q8C_TRY(checkApart("b", b, result));
  if (scales == nullptr) return {};
  for (const std::span<const float> terms : {scales->rows, scales->columns, scales->bias})
    Q8C_TRY(checkApart("the scales", placeOf(terms), result));
  return {};
}

}  // namespace q8c::detail
