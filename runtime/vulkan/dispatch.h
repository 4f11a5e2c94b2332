#pragma once

#include <vector>

#include "runtime/format/listing.h"
#include "runtime/vulkan/layout.h"

// A partition at known sizes, as calls of shaders. Nothing here needs a device.
namespace q8c::vulkan {

enum class Shader : uint8_t { Map, Pool, Conv, Depthwise, Pointwise, Matmul };

/// Insert is a copy that leaves the rest of the result as it is. Scale quantizes or dequantizes.
enum class MapFunction : uint8_t { Copy, Insert, Scale, Lookup, Add, Mul };
enum class PoolFunction : uint8_t { Max, Mean };

constexpr int64_t kWorkgroupSize = 64;

/// The specialization constants of shaders/params.glsl, which explains them.
struct Variant {
  uint32_t function = 0;
  uint32_t readsFloat = 0;
  uint32_t writesFloat = 0;
  uint32_t isSpread = 0;
  uint32_t firstIsAligned = 0;
  uint32_t secondIsAligned = 0;

  auto operator<=>(const Variant&) const = default;
};

/// Its uniform block.
struct Params {
  using Axes = std::array<std::array<int32_t, 4>, kMaxRank>;
  using Pair = std::array<int32_t, 2>;

  Axes result{};
  Axes first{};
  Axes second{};
  Axes source{};
  int32_t items = 0;
  int32_t firstAxis = 0;
  int32_t laneAxis = 0;
  int32_t resultStart = 0;
  float firstMultiplier = 1;
  float secondMultiplier = 1;
  float lowest = -kInfinity;
  float highest = kInfinity;
  int32_t firstZero = 0;
  int32_t secondZero = 0;
  int32_t resultZero = 0;
  int32_t fill = 0;
  Pair window{1, 1};
  Pair stride{1, 1};
  Pair dilation{1, 1};
  Pair padding{};
  int32_t groupInputs = 0;
  int32_t groupOutputs = 0;
  int32_t wordsPerTap = 0;
  int32_t unused = 0;
};

/// A constant as a shader reads it: as it is, or packed as the weights of one kind of product.
struct ConstantKey {
  enum class Form : uint8_t { Dense, Rows, Columns, Depthwise };
  ValueId value = 0;
  Form form = Form::Dense;
  int64_t groups = 1;

  auto operator<=>(const ConstantKey&) const = default;
};

/// A value on the device.
struct Placed {
  View view;
  /// An index into Plan::bufferBytes, unless it is a constant.
  size_t buffer = 0;
  std::optional<ConstantKey> constant{};
};

struct Dispatch {
  Shader shader;
  Variant variant{};
  Params params{};
  Placed result{};
  std::vector<Placed> operands{};
  /// Multipliers, biases or windows.
  std::vector<int32_t> table{};
  /// The step that it belongs to.
  std::string name{};

  [[nodiscard]] int64_t workgroups() const {
    const bool sharesItems = shader == Shader::Pool && variant.isSpread != 0;
    return sharesItems ? params.items : (params.items + kWorkgroupSize - 1) / kWorkgroupSize;
  }
};

/// A step with its sizes bound.
struct BoundStep {
  std::string name;
  Op op;
  std::vector<ValueId> operands;
  ValueId result;
};

struct Plan {
  std::vector<int64_t> bufferBytes;
  std::vector<Dispatch> dispatches;
  /// Both are dense, and in the order of the request's.
  std::vector<Placed> inputs;
  std::vector<Placed> outputs;
  /// The dispatches that only change a layout.
  int conversions = 0;
};

struct PlanRequest {
  std::span<const BoundStep> steps;
  /// By ValueId. Only constants have data.
  std::span<const TensorView> values;
  std::span<const ValueId> inputs;
  std::span<const ValueId> outputs;
  /// For tests: values take these in turn, wherever their writers can.
  std::span<const Layout> forcedLayouts{};
};

Result<Plan> makePlan(const PlanRequest& request);

}  // namespace q8c::vulkan
