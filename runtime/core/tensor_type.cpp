#include "q8c/runtime/tensor_type.h"

#include "support/text.h"

namespace q8c {
namespace {

std::optional<Size> broadcastSizes(const Size& a, const Size& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const bool aStays = provablyDiffer(a, 1);
  const bool bStays = provablyDiffer(b, 1);
  if (aStays && bStays && provablyDiffer(a, b)) return std::nullopt;
  if (aStays && !b.isConstant()) return a;
  return bStays ? b : max(a, b);
}

}  // namespace

Shape toShape(const Dims& dims) { return {dims.begin(), dims.end()}; }

Size elementCount(std::span<const Size> shape) {
  Size count = 1;
  for (const Size& size : shape) count = count * size;
  return count;
}

std::string toString(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const Size& size : shape) sizes.push_back(size.str());
  return "[" + joinWithCommas(sizes) + "]";
}

Result<Shape> broadcastShapes(std::span<const Size> a, std::span<const Size> b) {
  Shape shape(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= shape.size(); ++back) {
    const std::optional<Size> size = broadcastSizes(back <= a.size() ? a[a.size() - back] : 1,
                                                    back <= b.size() ? b[b.size() - back] : 1);
    if (!size) {
      return makeError("shapes {} and {} do not broadcast", toString({a.begin(), a.end()}),
                       toString({b.begin(), b.end()}));
    }
    shape[shape.size() - back] = *size;
  }
  return shape;
}

bool TensorType::dependsOnData() const { return std::ranges::any_of(shape, &Size::dependsOnData); }

bool TensorType::isStatic() const {
  return std::all_of(shape.begin(), shape.end(), [](const Size& s) { return s.isConstant(); });
}

Dims TensorType::exampleDims() const {
  Dims dims;
  for (const Size& size : shape) dims.append(size.example());
  return dims;
}

TensorType TensorType::bind(const Bindings& bindings) const {
  TensorType bound = *this;
  for (Size& size : bound.shape) size = size.bind(bindings);
  return bound;
}

Status TensorType::check() const {
  if (rank() > kMaxRank) return makeError("{} has more than {} axes", str(), kMaxRank);
  // Empty axes count as 1, so that partial products of the sizes are within the limit too.
  double elements = 1;
  for (const Size& size : shape) {
    if (size.isConstant() ? size.value() < 0 : provablyLess(size, 0))
      return makeError("{} has a negative size", str());
    elements *= static_cast<double>(std::max<int64_t>(size.example(), 1));
  }
  if (elements > static_cast<double>(kMaxElements))
    return makeError("{} has more than 2^40 elements", str());
  return {};
}

std::string TensorType::str() const { return nameOf(dtype) + toString(shape); }

bool mayBeEqual(const TensorType& a, const TensorType& b) {
  return a.dtype == b.dtype &&
         std::equal(a.shape.begin(), a.shape.end(), b.shape.begin(), b.shape.end(),
                    [](const Size& x, const Size& y) { return x == y || !provablyDiffer(x, y); });
}

}  // namespace q8c
