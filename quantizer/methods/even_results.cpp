#include "quantizer/methods/even_results.h"

#include <cmath>

#include "q8c/ir/op_kinds.h"
#include "quantizer/methods/weight_matrix.h"

namespace q8c {
namespace {

/// The least gain in the levels of a typical channel that is worth a float op.
constexpr double kGainPerOp = 1.5;
/// No channel is raised further against the widest, in case it was only quiet in the samples.
constexpr float kLeastScale = 1.0F / 1024;

Tensor scaledAlong(const Tensor& tensor, int axis, const Balance& balance, bool shifts) {
  Tensor result = Tensor::copyOf(tensor);
  const std::span<float> values = result.mutableValues<float>();
  const size_t run = tensor.dims.product(axis + 1, tensor.dims.rank());
  for (size_t first = 0; first < values.size();) {
    for (size_t channel = 0; channel < balance.scales.size(); ++channel, first += run) {
      for (float& x : values.subspan(first, run))
        x = (x - (shifts ? balance.shifts[channel] : 0)) / balance.scales[channel];
    }
  }
  return result;
}

/// Its `gain` is the geometric mean of the channels' gains in levels.
Balance fillingLevels(const ValueStatistics& seen, bool isShifted) {
  const size_t channels = seen.lows.size();
  const ValueRange all{std::min(seen.extremes().min, 0.0F), std::max(seen.extremes().max, 0.0F)};
  const float width = all.max - all.min;
  // Without shifts, a channel that leans to either side may reach both ends.
  const float reach = isShifted || (all.min < 0 && all.max > 0) ? width / 2 : width;
  Balance balance{Floats(channels), Floats(channels), isShifted};
  double logs = 0;
  for (size_t i = 0; i < channels; ++i) {
    const float shift = balance.shifts[i] = isShifted ? seen.lows[i] / 2 + seen.highs[i] / 2 : 0;
    balance.scales[i] = std::max(
        ValueRange{seen.lows[i] - shift, seen.highs[i] - shift}.peak() / reach, kLeastScale);
    logs -= std::log(balance.scales[i]);
  }
  balance.gain = std::exp(logs / static_cast<double>(channels));
  return balance;
}

/// Gives the readers of a value what it was before it was balanced.
Node* restoreAfter(Node& value, const Balance& balance, QuantizerContext& context) {
  Graph& graph = context.graph;
  const std::vector<Use> readers = value.uses().vec();
  Node* next = &*std::next(Graph::Iterator<Node, true>(graph, value.getIterator()));
  Node* restored = &value;
  const auto apply = [&](BinaryFn fn, const Floats& terms) {
    const std::string name = fmt::format("{}.restoring_{}", value.name(), nameOf(fn));
    Node* constant =
        graph.addConstant(name + ".terms", Tensor::fromValues({std::ssize(terms)}, terms), next);
    restored = *graph.addOp(name, BinaryOp{fn}, {restored, constant}, next);
    restored->addOrigins(value.origins());
    context.balancingOps.insert(restored->name());
  };
  apply(BinaryFn::Mul, balance.scales);
  if (balance.isShifted) apply(BinaryFn::Add, balance.shifts);
  for (const auto& [reader, index] : readers) {
    const RowSample* rows =
        index == 0 && isProduct(*reader) ? context.statistics.rowsOf(*reader) : nullptr;
    reader->setOperand(index, restored);
    if (rows) context.statistics.samples.try_emplace(rowSampleKey(*reader), *rows);
  }
  return restored;
}

void evenOutResult(Node& product, QuantizerContext& context) {
  Statistics& statistics = context.statistics;
  // A ReLU commutes with scales, and halves the range.
  const auto* clamp = product.soleUser() ? product.soleUser()->as<ClampOp>() : nullptr;
  Node* relu =
      clamp && clamp->min == 0 && clamp->max == kInfinity && !context.claims.of(*product.soleUser())
          ? product.soleUser()
          : nullptr;
  const ValueStatistics* seen = statistics.of(relu ? *relu : product);
  if (!seen || seen->lows.size() < 2 || !seen->extremes().isBounded() ||
      seen->extremes().peak() == 0)
    return;
  const ValueStatistics original = *seen;
  ValueStatistics roomy = original;
  leaveRoomInChannels(roomy);
  Balance balance = fillingLevels(roomy, false);
  if (Balance centred = fillingLevels(roomy, true);
      !relu && centred.gain > kGainPerOp * balance.gain)
    balance = std::move(centred);
  if (balance.gain < kGainPerOp) return;

  context.applied[product.name()].evenedResult = true;
  Node* producer = rescaleResult(context.graph, product, balance);
  Node& value = relu ? *relu : *producer;
  const bool wasRescaled = value.isRescaled;
  producer->isRescaled = value.isRescaled = true;
  statistics.values[value.name()] = rebalanced(roomy, balance, {}, 1);
  Node* restored = restoreAfter(value, balance, context);
  restored->isRescaled = wasRescaled;
  statistics.values[restored->name()] = original;
}

}  // namespace

Node* rescaleResult(Graph& graph, Node& producer, const Balance& balance) {
  Node* node = balance.isShifted && producer.operands().size() < 3
                   ? addToBias(graph, producer, std::vector<double>(balance.scales.size()))
                   : &producer;
  const int axis = isProduct(*node) ? channelAxisOfWeight(*node) : 0;
  replaceConstant(graph, *node, 1,
                  scaledAlong(*node->operand(1)->constant(), axis, balance, false));
  if (node->operands().size() > 2)
    replaceConstant(graph, *node, 2, scaledAlong(*node->operand(2)->constant(), 0, balance, true));
  return node;
}

void leaveRoomInChannels(ValueStatistics& seen) {
  constexpr float kRoom = 0.15F;
  const ValueRange all = seen.extremes();
  // Where several channels end at the same value, that is a bound such as a ReLU's.
  const auto limitOf = [&](const Floats& ends, float end, float none) {
    constexpr float kNear = 1e-3F;
    const auto isAtEnd = [&](float x) { return std::abs(x - end) <= kNear * (all.max - all.min); };
    return std::ranges::count_if(ends, isAtEnd) > 1 ? end : none;
  };
  const ValueRange limits{limitOf(seen.lows, all.min, -kInfinity),
                          limitOf(seen.highs, all.max, kInfinity)};
  for (size_t i = 0; i < seen.lows.size(); ++i) {
    const float room = kRoom * (seen.highs[i] - seen.lows[i]);
    seen.lows[i] = std::max(seen.lows[i] - room, limits.min);
    seen.highs[i] = std::min(seen.highs[i] + room, limits.max);
  }
}

void evenOutResults(QuantizerContext& context) {
  for (Node* node : context.graph.snapshot()) {
    if (!hasWeightMatrix(*node)) continue;
    const Settings& settings = context.settings.of(*node);
    const bool mustRound = !context.isDynamic(*node) && !context.target.writesFloat(*node) &&
                           !context.target.whyNotInt8(*node);
    if (mustRound && settings.evenChannels && settings.mode != Mode::Float && !settings.isWide() &&
        settings.granularity == Granularity::PerChannel && !context.claims.of(*node) &&
        !context.isSetApart(*node) && node->operand(1)->soleUser())
      evenOutResult(*node, context);
  }
}

}  // namespace q8c
