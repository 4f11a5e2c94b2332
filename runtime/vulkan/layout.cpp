#include "runtime/vulkan/layout.h"

#include <algorithm>

namespace q8c::vulkan {
namespace {

enum Role : uint8_t { Height, Width, Channels, None };

struct Arrangement {
  Role inWord;
  Role inBlock;
  /// The order of the words, or of the blocks, from the fastest axis to the slowest.
  std::array<Role, 3> order;
};

/// By Packing.
constexpr Arrangement kArrangements[] = {{Width, None, {Width, Height, Channels}},
                                         {Channels, None, {Channels, Width, Height}},
                                         {Channels, None, {Width, Channels, Height}},
                                         {Channels, Width, {Channels, Width, Height}},
                                         {Width, Height, {Width, Height, Channels}}};

int axisOf(Role role, Roles roles) {
  return kMaxRank - 3 + (roles == Roles::Image ? role : (role + 1) % 3);
}

View unplaced(DType dtype, const Dims& dims) {
  View view{dtype};
  for (int axis = 0; axis < dims.rank(); ++axis)
    view.axes[kMaxRank - dims.rank() + axis].size = dims[axis];
  return view;
}

/// Lays out the axes up to `last` plainly, around pieces of `stride` elements.
View around(View view, int last, int64_t stride) {
  for (int axis = last; axis >= 0; --axis) {
    view.axes[axis] = {view.axes[axis].size, 4 * stride, stride};
    stride *= view.axes[axis].size;
  }
  view.bytes = stride * static_cast<int64_t>(byteWidth(view.dtype));
  return view;
}

}  // namespace

View View::dense(DType dtype, const Dims& dims) {
  return around(unplaced(dtype, dims), kLastAxis, 1);
}

View View::packed(const Layout& layout, const Dims& dims) {
  const Arrangement& arrangement = kArrangements[static_cast<int>(layout.packing)];
  View view = unplaced(DType::Int8, dims);
  int64_t stride = arrangement.inBlock == None ? 4 : 16;
  for (const Role role : arrangement.order) {
    Axis& axis = view.axes[axisOf(role, layout.roles)];
    if (role == arrangement.inWord || role == arrangement.inBlock) {
      axis = {axis.size, stride, role == arrangement.inWord ? 1 : 4};
      stride *= (axis.size + 3) / 4;
    } else {
      axis = {axis.size, 4 * stride, stride};
      stride *= axis.size;
    }
  }
  return around(view, kMaxRank - 4, stride);
}

int64_t View::elements() const {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

bool View::isDense() const {
  int64_t stride = 1;
  for (int axis = kLastAxis; axis >= 0; --axis) {
    if (!axes[axis].hasStride(stride)) return elements() == 0;
    stride *= axes[axis].size;
  }
  return true;
}

bool View::packs(int axis) const {
  const auto fits = [&](const Axis& each) {
    const bool staysInWord = &each == &axes[axis] ? each.inner == 1 : each.inner % 4 == 0;
    return (each.size <= 1 || staysInWord) && (each.size <= 4 || each.outer % 4 == 0);
  };
  return dtype == DType::Int8 && std::ranges::all_of(axes, fits);
}

View View::permuted(std::span<const int64_t> order) const {
  View result = *this;
  const size_t first = kMaxRank - order.size();
  for (size_t axis = 0; axis < order.size(); ++axis)
    result.axes[first + axis] = axes[first + order[axis]];
  return result;
}

View View::broadcasting() const {
  View result = *this;
  for (Axis& axis : result.axes) axis = axis.size == 1 ? Axis() : axis;
  return result;
}

}  // namespace q8c::vulkan
