#include "runtime/vulkan/shader_calls.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/kernels/products/requantization.h"
#include "runtime/kernels/tensors/pool_spans.h"
#include "runtime/vulkan/weights.h"

namespace q8c::vulkan {
namespace {

using kernels::multiplierFor;

constexpr int kHeight = kLastAxis - 2;
constexpr int kWidth = kLastAxis - 1;
/// Its sum fits in int32, and no invocation's loop gets so long that a driver would cut it off.
constexpr int64_t kMaxPoolWindow = 1 << 21;

/// A plan is refused if a buffer has 2 GiB, so only a stride that is never used can be cut here.
int32_t narrow(int64_t number) { return static_cast<int32_t>(number); }
int64_t quadsOf(int64_t count) { return (count + 3) / 4; }
Params::Pair pairOf(const Ints& numbers) { return {narrow(numbers[0]), narrow(numbers[1])}; }

Params::Axes axesOf(const View& view) {
  Params::Axes axes{};
  for (int i = 0; i < kMaxRank; ++i)
    axes[i] = {narrow(view.axes[i].size), narrow(view.axes[i].outer), narrow(view.axes[i].inner)};
  return axes;
}

Dispatch callOf(Shader shader, std::vector<Placed> operands, const Placed& result) {
  Dispatch call{.shader = shader, .result = result, .operands = std::move(operands)};
  call.variant.readsFloat = isFloat(call.operands[0].view.dtype) ? 1 : 0;
  call.variant.writesFloat = isFloat(result.view.dtype) ? 1 : 0;
  call.params.result = axesOf(result.view);
  call.params.first = axesOf(call.operands[0].view.broadcasting());
  while (call.params.firstAxis < kLastAxis && result.view.axes[call.params.firstAxis].size == 1)
    ++call.params.firstAxis;
  return call;
}

void setRange(Params& params, const kernels::ResultRange& range) {
  params.lowest = range.min;
  params.highest = range.max;
  params.resultZero = range.zeroPoint;
}

void setQ8(Params& params, const Q8Params& q8) {
  setRange(params, kernels::resultRange(q8));
  params.firstZero = narrow(q8.aZeroPoint);
  params.secondZero = narrow(q8.bZeroPoint);
}

/// The axis on which an invocation makes four elements. None for dense rows that split words.
std::optional<int> laneAxisOf(const View& result) {
  std::optional<int> found;
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if ((isFloat(result.dtype) || result.packs(axis)) && (!found || result.axes[axis].size > 1))
      found = axis;
  }
  return found;
}

/// `views` are those of the result and of the two operands.
void arrangeMap(Dispatch& call, std::array<View, 3> views, const Sources& sources) {
  const std::optional<int> lanes = laneAxisOf(views[0]);
  const auto isAligned = [&](const View& view) {
    return lanes && view.packs(*lanes) && view.axes[*lanes].size == views[0].axes[*lanes].size;
  };
  call.variant.isSpread = lanes ? 0 : 1;
  call.variant.firstIsAligned =
      isAligned(views[1]) && sources[*lanes].start == 0 && sources[*lanes].step == 1 ? 1 : 0;
  call.variant.secondIsAligned = isAligned(views[2]) ? 1 : 0;

  // Neighbouring invocations write neighbouring words, and the loop skips the idle axes.
  const auto isIdle = [&](int axis) {
    return views[0].axes[axis].size == 1 && sources[axis].start == 0 &&
           views[1].axes[axis].size > 0 && lanes != axis;
  };
  const auto rankOf = [&](int axis) {
    const Axis& own = views[0].axes[axis];
    return std::pair(isIdle(axis), lanes == axis ? own.outer : own.inner);
  };
  std::array<int64_t, kMaxRank> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t axis) { return rankOf(narrow(axis)); });

  Params& params = call.params;
  params.result = axesOf(views[0].permuted(order));
  params.first = axesOf(views[1].broadcasting().permuted(order));
  params.second = axesOf(views[2].broadcasting().permuted(order));
  params.firstAxis = 0;
  params.laneAxis = -1;
  for (int place = 0; place < kMaxRank; ++place) {
    const int axis = narrow(order[place]);
    params.source[place] = {narrow(sources[axis].start), narrow(sources[axis].step)};
    if (isIdle(axis)) params.firstAxis = place + 1;
    if (lanes == axis) params.laneAxis = place;
  }
  const int64_t length = lanes ? views[0].axes[*lanes].size : views[0].elements();
  params.items = narrow(views[0].elements() / length * quadsOf(length));
}

std::vector<int32_t> termsOf(const Q8Params& q8, int64_t channels, const TensorView* bias) {
  std::vector<int32_t> terms(8 * quadsOf(channels));
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double scale = q8.bScales[q8.bScales.size() > 1 ? channel : 0];
    const int64_t place = channel / 4 * 8 + channel % 4;
    terms[place] = std::bit_cast<int32_t>(multiplierFor(q8.aScale * scale, q8));
    if (bias != nullptr)
      terms[place + 4] =
          std::bit_cast<int32_t>(kernels::inResultUnits(bias->values<float>()[channel], q8));
  }
  return terms;
}

Shader shaderOf(const ConvOp* conv, const Placed& second, const Dims& weights) {
  using enum ConstantKey::Form;
  if (!second.constant || second.constant->form == Dense) return Shader::Matmul;
  if (second.constant->form == Depthwise) return Shader::Depthwise;
  const bool isPointwise = conv == nullptr || (weights.product(1, 3) == 1 && conv->groups == 1 &&
                                               conv->sliding.stride == Ints{1, 1} &&
                                               conv->sliding.padding == Ints(4, 0));
  return isPointwise ? Shader::Pointwise : Shader::Conv;
}

}  // namespace

Dispatch copyCall(const Placed& operand, const Placed& result, const Sources& sources,
                  int32_t fill) {
  Dispatch call = callOf(Shader::Map, {operand}, result);
  call.variant.function = static_cast<uint32_t>(MapFunction::Copy);
  call.params.fill = fill;
  arrangeMap(call, {result.view, operand.view, {}}, sources);
  return call;
}

Dispatch insertCall(const Placed& operand, const Placed& result, int axis, int64_t start) {
  Dispatch call = callOf(Shader::Map, {operand}, result);
  call.variant.function = static_cast<uint32_t>(MapFunction::Insert);
  // Strides hold from multiples of 4 on.
  View part = result.view;
  part.axes[axis].size = start % 4 + operand.view.axes[axis].size;
  call.params.resultStart = narrow(part.axes[axis].offsetOf(start - start % 4));
  Sources sources;
  sources[axis].start = -(start % 4);
  arrangeMap(call, {part, operand.view, {}}, sources);
  return call;
}

Dispatch elementwiseCall(const Op& op, std::vector<Placed> operands, const Placed& result) {
  Dispatch call = callOf(Shader::Map, std::move(operands), result);
  Params& params = call.params;
  MapFunction function = op.is<LookupOp>() ? MapFunction::Lookup : MapFunction::Scale;
  View second;
  if (const auto* quantize = op.as<QuantizeOp>()) {
    params.firstMultiplier = kernels::quantizeParams(*quantize).aMultiplier;
    setRange(params, kernels::quantizeParams(*quantize).range);
  } else if (const auto* dequantize = op.as<DequantizeOp>()) {
    params.firstMultiplier = dequantize->scales[0];
    params.firstZero = narrow(dequantize->zeroPoint);
  } else if (const auto* binary = op.as<Q8<BinaryOp>>()) {
    function = binary->op.fn == BinaryFn::Mul ? MapFunction::Mul : MapFunction::Add;
    std::tie(params.firstMultiplier, params.secondMultiplier) = kernels::multipliersOf(*binary);
    setQ8(params, binary->params);
    second = call.operands[1].view;
  }
  call.variant.function = static_cast<uint32_t>(function);
  arrangeMap(call, {result.view, call.operands[0].view, second}, {});
  return call;
}

Result<Dispatch> poolCall(const Op& op, const Placed& image, const Placed& result) {
  Dispatch call = callOf(Shader::Pool, {image}, result);
  const auto* largest = op.as<MaxPoolOp>();
  const auto* mean = op.as<Q8<AvgPoolOp>>();
  const PoolWindow* window = largest != nullptr ? &largest->window
                             : mean != nullptr  ? &mean->op.window
                                                : nullptr;
  std::array<std::vector<kernels::PoolSpan>, 2> spans;
  int64_t area = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t size = image.view.axes[kHeight + axis].size;
    const int64_t outputs = result.view.axes[kHeight + axis].size;
    for (int64_t i = 0; i < outputs; ++i) {
      const kernels::PoolSpan& span =
          spans[axis].emplace_back(window != nullptr ? kernels::slidingSpan(*window, axis, size, i)
                                                     : kernels::adaptiveSpan(i, outputs, size));
      call.table.insert(call.table.end(), {narrow(span.first), narrow(span.count)});
    }
    area *= std::ranges::max(spans[axis], {}, &kernels::PoolSpan::count).count;
  }
  if (area > kMaxPoolWindow)
    return makeError("its window has over {} pixels; use the device 'cpu'", kMaxPoolWindow);

  const int64_t channels = result.view.axes[kLastAxis].size;
  call.params.items = narrow(result.view.elements() / channels * quadsOf(channels));
  call.variant.isSpread = area > 2 * kWorkgroupSize ? 1 : 0;
  call.variant.function =
      static_cast<uint32_t>(largest != nullptr ? PoolFunction::Max : PoolFunction::Mean);
  if (largest != nullptr) {
    call.params.dilation = pairOf(window->sliding.dilation);
    return call;
  }
  const Q8Params& q8 = mean != nullptr ? mean->params : op.as<Q8<AdaptiveAvgPoolOp>>()->params;
  setQ8(call.params, q8);
  for (const kernels::PoolSpan& down : spans[0]) {
    for (const kernels::PoolSpan& across : spans[1]) {
      const int64_t divisor =
          kernels::divisorOf(mean != nullptr ? &mean->op : nullptr, down, across);
      call.table.push_back(
          std::bit_cast<int32_t>(multiplierFor(q8.aScale / static_cast<double>(divisor), q8)));
    }
  }
  return call;
}

Dispatch productCall(const Op& op, std::vector<Placed> operands, const Dims& weights,
                     const TensorView* bias, const Placed& result) {
  const auto* conv = op.as<Q8<ConvOp>>();
  const auto* matmul = op.as<Q8<MatmulOp>>();
  const Q8Params& q8 = conv != nullptr ? conv->params : matmul->params;
  const Shader shader = shaderOf(conv != nullptr ? &conv->op : nullptr, operands[1], weights);
  Dispatch call = callOf(shader, std::move(operands), result);
  Params& params = call.params;
  setQ8(params, q8);
  const int64_t channels = result.view.axes[kLastAxis].size;
  call.table = termsOf(q8, channels, bias);
  const int64_t rows = result.view.elements() / channels;
  const int64_t width = shader == Shader::Pointwise ? rows : result.view.axes[kWidth].size;
  params.items = narrow(rows / width * quadsOf(width) * quadsOf(channels));

  if (shader == Shader::Matmul) {
    params.second = axesOf(call.operands[1].view.broadcasting());
    if (!matmul->op.transposeB) std::swap(params.second[kWidth], params.second[kLastAxis]);
    return call;
  }
  params.wordsPerTap = narrow(wordsPerTapOf(*call.operands[1].constant, weights));
  if (conv == nullptr) return call;
  params.window = {narrow(weights[1]), narrow(weights[2])};
  params.stride = pairOf(conv->op.sliding.stride);
  params.dilation = pairOf(conv->op.sliding.dilation);
  params.padding = pairOf(conv->op.sliding.padding);
  params.groupInputs = narrow(weights[3]);
  params.groupOutputs = narrow(channels / conv->op.groups);
  return call;
}

}  // namespace q8c::vulkan
