#pragma once

#include <array>

#include "q8c/runtime/tensor.h"

// Where the elements of a tensor lie on the device. shaders/indexing.glsl reads these strides.
namespace q8c::vulkan {

/// A word holds four int8 elements of one axis, which is padded to a multiple of 4.
enum class Packing : uint8_t {
  /// 4W: four columns. Row-major.
  W4,
  /// 4C: four channels. Channels run fastest.
  C4,
  /// 4C1W: four channels. The width runs fastest, and then the quads of channels.
  C4W1,
  /// 4W4C: four channels, in blocks of four columns.
  W4C4,
  /// 4H4W: four columns, in blocks of four rows.
  H4W4,
};

/// What the last three axes are: the height, width and channels, or the channels, height and width.
enum class Roles : uint8_t { Image, Matrix };

struct Layout {
  Packing packing;
  Roles roles;
};

/// Entry i lies i / 4 * outer + i % 4 * inner elements from the first.
struct Axis {
  int64_t size = 1;
  int64_t outer = 0;
  int64_t inner = 0;

  [[nodiscard]] int64_t offsetOf(int64_t index) const {
    return index / 4 * outer + index % 4 * inner;
  }
  /// Whether the entries lie `stride` apart.
  [[nodiscard]] bool hasStride(int64_t stride) const {
    return (size <= 1 || inner == stride) && (size <= 4 || outer == 4 * stride);
  }
  bool operator==(const Axis&) const = default;
};

constexpr int kLastAxis = kMaxRank - 1;

/// Always has kMaxRank axes, of which a tensor's own are the last, so operands broadcast as they
/// are.
struct View {
  DType dtype = DType::Int8;
  std::array<Axis, kMaxRank> axes{};
  /// Of the buffer, with its padding.
  int64_t bytes = 0;

  /// Row-major without padding, as tensors are on the host.
  static View dense(DType dtype, const Dims& dims);
  static View packed(const Layout& layout, const Dims& dims);

  [[nodiscard]] int64_t elements() const;
  [[nodiscard]] bool isDense() const;
  /// Whether each word holds four neighbours on this axis, from a multiple of 4 on.
  [[nodiscard]] bool packs(int axis) const;
  /// As PermuteOp does, without moving an element.
  [[nodiscard]] View permuted(std::span<const int64_t> order) const;
  /// Axes of size 1 repeat their entry at any index.
  [[nodiscard]] View broadcasting() const;

  bool operator==(const View&) const = default;
};

}  // namespace q8c::vulkan
