#include "support/type_checks.h"

namespace q8c {

Status expectDType(std::span<const TensorType> operands, DType dtype) {
  for (const TensorType& type : operands) {
    if (type.dtype != dtype) return makeError("expected {}, not {}", nameOf(dtype), type.str());
  }
  return {};
}

Status expectRank(const TensorType& type, int rank) {
  if (type.rank() == rank) return {};
  return makeError("expected {} axes, not {}", rank, type.str());
}

Status expectAxis(const TensorType& type, int64_t axis) {
  if (axis >= 0 && axis < type.rank()) return {};
  return makeError("{} has no axis {}", type.str(), axis);
}

Status expectSameSize(const Size& a, const Size& b, std::string_view what) {
  if (!provablyDiffer(a, b)) return {};
  return makeError("{} differ: {} and {}", what, a.str(), b.str());
}

Status expectSmallInts(std::span<const int64_t> values, size_t count, int64_t least,
                       std::string_view what) {
  constexpr int64_t kMost = 1 << 20;
  const auto fits = [&](int64_t value) { return value >= least && value <= kMost; };
  if (values.size() == count && std::all_of(values.begin(), values.end(), fits)) return {};
  return makeError("{} needs {} values from {} to {}", what, count, least, kMost);
}

}  // namespace q8c
