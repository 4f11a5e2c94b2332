#include "compiler/evaluation/layer_errors.h"

#include "ir/op_traits.h"

namespace q8c {
namespace {

Tensor realValues(const Tensor& tensor, const std::optional<QuantizeOp>& quantization) {
  if (isFloat(tensor.dtype)) return tensor;
  Tensor reals(DType::Float32, tensor.dims);
  const std::span<const int8_t> levels = tensor.values<int8_t>();
  std::transform(levels.begin(), levels.end(), reals.mutableValues<float>().begin(),
                 [&](int8_t level) {
                   return static_cast<float>(level - quantization->zeroPoint) * quantization->scale;
                 });
  return reals;
}

Tensor quantized(const Tensor& reals, const QuantizeOp& quantization) {
  Tensor levels(DType::Int8, reals.dims);
  const std::span<const float> values = reals.values<float>();
  std::transform(values.begin(), values.end(), levels.mutableValues<int8_t>().begin(),
                 [&](float value) { return quantization.apply(value); });
  return levels;
}

}  // namespace

LayerProbe::LayerProbe(const Executable& program, const Graph& reference, Isa isa, int threads)
    : program_(program), reference_(reference) {
  const Listing& listing = program.listing();
  values_.resize(listing.inputs.size());
  for (const Tensor& constant : listing.constants) values_.push_back({constant, constant});
  values_.resize(values_.size() + listing.steps.size());
  lastReader_.resize(values_.size());
  for (const Counterpart& counterpart : findCounterparts(listing, reference)) {
    const size_t index = steps_.size();
    // Starting threads costs more than the other steps take.
    const bool isHeavy = counterpart.node && isProduct(*counterpart.node);
    steps_.push_back({counterpart, StepRunner(listing, index, isa, isHeavy ? threads : 1)});
    if (counterpart.value) stepsOf_[counterpart.value].push_back(index);
    for (const ValueId operand : listing.steps[index].operands) lastReader_[operand] = index;
  }
  for (const Listing::State& state : listing.states) lastReader_[state.next] = steps_.size();
}

Result<std::vector<Tensor>> LayerProbe::run(Evaluation& reference, std::span<const Tensor> inputs) {
  sizes_ =
      Q8C_TRY(program_.signature().bind(std::vector<TensorView>(inputs.begin(), inputs.end())));
  for (size_t i = 0; i < inputs.size(); ++i) values_[i] = {inputs[i], inputs[i]};
  nextStep_ = 0;
  Status status;
  const auto watch = [&](const Node& node, const TensorView& value) {
    const auto found = stepsOf_.find(&node);
    if (found == stepsOf_.end() || !status.ok()) return;
    const Tensor copy = Tensor::copyOf(value);
    for (const size_t index : found->second) steps_[index].expected = copy;
    status = runReadySteps();
  };
  // A softmax that is a step by itself needs its float value whole.
  const auto isSoftmax = [](const Listing::Step& step) { return step.op.is<SoftmaxOp>(); };
  std::vector<Tensor> outputs = Q8C_TRY(std::ranges::any_of(program_.listing().steps, isSoftmax)
                                            ? reference.run(inputs, watch)
                                            : reference.runInPieces(inputs, watch));
  if (!status.ok()) return status.error();
  Q8C_TRY(runReadySteps());

  const std::vector<Value> last = values_;
  for (const Listing::State& state : program_.listing().states)
    values_[state.constant] = last[state.next];
  return outputs;
}

Status LayerProbe::runReadySteps() {
  for (; nextStep_ < steps_.size(); ++nextStep_) {
    if (steps_[nextStep_].counterpart.value && !steps_[nextStep_].expected) break;
    Q8C_TRY(runStep(nextStep_));
  }
  return {};
}

Status LayerProbe::runStep(size_t index) {
  const Listing& listing = program_.listing();
  const std::vector<ValueId>& operands = listing.steps[index].operands;
  Value& result = values_[listing.firstResult() + index];
  result = {};
  std::vector<Tensor> actual;
  std::vector<Tensor> ideal;
  for (const ValueId operand : operands) {
    actual.push_back(values_[operand].actual);
    ideal.push_back(values_[operand].ideal);
    result.isIdeal = result.isIdeal && values_[operand].isIdeal;
  }
  for (const ValueId operand : operands) {
    if (operand >= listing.firstResult() && lastReader_[operand] == index) values_[operand] = {};
  }
  Step& step = steps_[index];
  result.actual = Q8C_TRY(step.runner.run(actual, sizes_));
  result.ideal = Q8C_TRY(step.runner.run(ideal, sizes_));
  if (step.expected) measure(step, *std::exchange(step.expected, std::nullopt), result);
  if (lastReader_[listing.firstResult() + index] <= index) result = {};
  return {};
}

void LayerProbe::measure(Step& step, Tensor expected, Value& result) {
  const std::optional<QuantizeOp>& quantization = step.counterpart.quantization;
  const bool isQuantized = result.actual.dtype == DType::Int8 && quantization;
  if (result.actual.dims != expected.dims || !(isQuantized || isFloat(result.actual.dtype))) return;
  const Tensor alone = realValues(result.ideal, quantization);
  if (step.counterpart.isScaled) {
    // Fitting to the step's own result keeps the errors of earlier layers out of the fit.
    if (result.isIdeal) step.fit.add(expected, alone);
    if (!step.fit.suits(expected)) {
      result.isIdeal = false;
      return;
    }
    expected = step.fit.apply(expected);
  }
  if (result.isIdeal) step.own.add(expected, alone);
  step.accumulated.add(expected, realValues(result.actual, quantization));
  result.ideal = isQuantized ? quantized(expected, *quantization) : expected;
  result.isIdeal = true;
}

std::vector<LayerError> LayerProbe::layers() const {
  std::vector<LayerError> layers;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Step& step = steps_[index];
    if (step.own.isEmpty()) continue;
    const Listing::Step& listed = program_.listing().steps[index];
    const Origins& origins = step.counterpart.node->origins();
    layers.push_back({listed.name,
                      origins.empty() ? SourceOp{listed.name, std::string(listed.op.name()), ""}
                                      : reference_.sourceOps[origins.front()],
                      isInt8(index), step.own, step.accumulated});
  }
  std::stable_sort(layers.begin(), layers.end(), [](const LayerError& a, const LayerError& b) {
    return a.own.sqnrDb() < b.own.sqnrDb();
  });
  return layers;
}

std::vector<std::string> LayerProbe::skipped() const {
  std::vector<std::string> names;
  for (size_t index = 0; index < steps_.size(); ++index) {
    if (steps_[index].own.isEmpty() && isInt8(index)) {
      names.push_back(program_.listing().steps[index].name);
    }
  }
  return names;
}

bool LayerProbe::isInt8(size_t index) const {
  const Listing::Step& step = program_.listing().steps[index];
  if (step.op.as<GatherOp>()) {
    return steps_[index].counterpart.node && values_[step.operands[0]].actual.dtype == DType::Int8;
  }
  return step.op.as<LookupOp>() || step.op.isQ8();
}

}  // namespace q8c
