#include "compiler/evaluation/profile.h"

#include <cmath>
#include <numeric>

#include "support/messages/formatting.h"

namespace q8c {
namespace {

KindTime kindOf(const Op& op, std::span<const TensorView> operands, const Dims& result) {
  KindTime kind{std::string(op.name()), op.is<MatmulOp, ConvOp>()};
  if (op.isMatmul() || op.is<BlockMatmulOp>())
    kind.macs = result.elements() * operands[0].dims.back();
  if (op.isConvolution()) {
    const Dims& weight = operands[1].dims;
    kind.macs = result.elements() * weight.product(1, 4);
    const bool isDepthwise = weight[3] == 1 && operands[0].dims[3] > 1;
    kind.name += isDepthwise ? ", depthwise" : fmt::format(", {}x{}", weight[1], weight[2]);
  }
  if (const auto* attention = op.as<AttentionOp>()) {
    const Dims& keys = operands[1].dims;
    kind.macs = result.product(0, result.rank() - 1) *
                keys[attention->scoring.matmul.product.op.columnAxis(keys.rank())] *
                (operands[0].dims.back() + result.back());
    kind.multipliesFloats = attention->scoring.mode == ProductMode::Float &&
                            attention->mixing.mode == ProductMode::Float;
    if (kind.multipliesFloats) kind.name += ", float";
  }
  if (const auto* unary = op.as<UnaryOp>()) kind.name += ", " + nameOf(unary->fn);
  if (kind.macs > 0 && operands[0].dtype == DType::Int16) kind.name += ", 16 bits";
  return kind;
}

}  // namespace

Result<Profiler> Profiler::create(Executor& session, std::span<const TensorView> inputs) {
  Profiler profiler(session, inputs);
  Q8C_TRY(profiler.describeSteps());
  Q8C_TRY(session.profile(inputs, [&](std::span<const size_t> steps) { profiler.stageOf(steps); }));
  return profiler;
}

Status Profiler::describeSteps() {
  const Listing& listing = session_.program().listing();
  std::vector<TensorView> values(inputs_.begin(), inputs_.end());
  values.insert(values.end(), listing.constants.begin(), listing.constants.end());
  values.resize(values.size() + listing.steps.size());
  kindOfStep_.resize(listing.steps.size());
  Q8C_TRY(session_.run(inputs_, [&](size_t index, const TensorView& result) {
    std::vector<TensorView> operands;
    for (const ValueId operand : listing.steps[index].operands) operands.push_back(values[operand]);
    const int64_t earlier = kindOfStep_[index].macs;
    kindOfStep_[index] = kindOf(listing.steps[index].op, operands, result.dims);
    kindOfStep_[index].macs += earlier;
    values[listing.firstResult() + index] = result;
  }));
  kindOfStep_.push_back({"preparing operands"});
  return {};
}

Profiler::Stage& Profiler::stageOf(std::span<const size_t> steps) {
  latest_ = steps.empty() ? std::pair(latest_.first, latest_.second + 1)
                          : std::pair(steps[0] + 1, size_t{0});
  const auto [place, isNew] = places_.try_emplace(latest_, stages_.size());
  if (isNew) describeStage(steps);
  return stages_[place->second];
}

void Profiler::describeStage(std::span<const size_t> steps) {
  const std::vector<Listing::Step>& listed = session_.program().listing().steps;
  Stage& stage = stages_.emplace_back(Stage{{}, {steps.begin(), steps.end()}});
  stage.steps.push_back(listed.size());
  stage.work.resize(stage.steps.size());
  StageTime& text = stage.description;
  for (const size_t step : steps) {
    int64_t& macs = kindOfStep_[step].macs;
    macs = std::llround(static_cast<double>(macs) * session_.shareOf(step));
    text.ops += fmt::format("{}{}", text.ops.empty() ? "" : " + ", listed[step].op.name());
    text.macs += macs;
  }
  if (steps.empty()) {
    text.ops = "(operand of the next)";
    return;
  }
  text.name = listed[steps[0]].name;
  if (!listed[steps[0]].isOnVulkan || session_.program().deviceName().empty()) return;
  text.ops = fmt::format("a Vulkan partition of {}", counted(steps.size(), "step"));
  for (const size_t step : steps) kindOfStep_[step].name = "on Vulkan";
}

Status Profiler::timeCall() {
  latest_ = {};
  for (Stage& stage : stages_) stage.times.push_back(0);
  Stopwatch stopwatch;
  const auto timeStage = [&](std::span<const size_t> steps) {
    const double time = stopwatch.milliseconds();
    Stage& stage = stageOf(steps);
    // A state may lead a later call into another branch.
    if (stage.times.empty()) stage.times.push_back(0);
    stage.times.back() += time;
    for (size_t i = 0; i < stage.steps.size(); ++i)
      stage.work[i] += static_cast<double>(work_[stage.steps[i]].exchange(0));
    stopwatch = {};
  };
  Q8C_TRY(session_.profile(inputs_, timeStage, work_));
  return {};
}

void Profiler::report(Latency& latency) const {
  std::map<std::string, KindTime> kinds;
  for (const Stage& stage : stages_) {
    StageTime& time = latency.stages.emplace_back(stage.description);
    time.medianMs = median(stage.times);
    time.minMs = std::ranges::min(stage.times);
    const double work = std::reduce(stage.work.begin(), stage.work.end());
    for (size_t i = 0; i < stage.steps.size(); ++i) {
      // Outside stripes, the first step stands for all.
      const double share = work > 0 ? stage.work[i] / work : i == 0 ? 1 : 0;
      const KindTime& own = kindOfStep_[stage.steps[i]];
      if (share == 0 && own.macs == 0) continue;
      KindTime& kind =
          kinds.try_emplace(own.name, KindTime{own.name, own.multipliesFloats}).first->second;
      kind.macs += own.macs;
      kind.ms += share * time.medianMs;
    }
  }
  for (const auto& [name, kind] : kinds) latency.kinds.push_back(kind);
  std::ranges::stable_sort(latency.kinds, std::greater(), &KindTime::ms);
}

}  // namespace q8c
