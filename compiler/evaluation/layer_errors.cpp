#include "compiler/evaluation/layer_errors.h"

#include "ir/op_traits.h"

namespace q8c {
namespace {

Tensor realValues(const Tensor& tensor, const std::optional<QuantizeOp>& quantization) {
  if (isFloat(tensor.dtype)) return tensor;
  Tensor reals(DType::Float32, tensor.dims);
  withStorageType(tensor.dtype, [&]<class T>(T) {
    std::ranges::transform(tensor.values<T>(), reals.mutableValues<float>().begin(), [&](T level) {
      return quantization->realOf(static_cast<int64_t>(level));
    });
  });
  return reals;
}

Tensor quantized(const Tensor& reals, DType dtype, const QuantizeOp& quantization) {
  const QuantizeOp op = QuantizeOp::to(dtype, quantization.scale, quantization.zeroPoint);
  Tensor levels(dtype, reals.dims);
  withStorageType(dtype, [&]<class T>(T) {
    std::ranges::transform(reals.values<float>(), levels.mutableValues<T>().begin(),
                           [&](float value) { return static_cast<T>(op.levelOf(value)); });
  });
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

Status LayerProbe::measureEffects(const Evaluator& evaluator) {
  std::vector<const Node*> values;
  for (const auto& entry : stepsOf_) values.push_back(entry.first);
  sensitivity_ = Q8C_TRY(Sensitivity::create(reference_, values, evaluator));
  return {};
}

Result<std::vector<Tensor>> LayerProbe::run(Evaluation& reference, std::span<const Tensor> inputs) {
  sizes_ =
      Q8C_TRY(program_.signature().bind(std::vector<TensorView>(inputs.begin(), inputs.end())));
  for (size_t i = 0; i < inputs.size(); ++i) values_[i] = {inputs[i], inputs[i]};
  nextStep_ = 0;
  if (sensitivity_) {
    // It fails where sizes broadcast that only a run could tell apart. The own errors then remain.
    Result<Sensitivity::Gradients> found = sensitivity_->run(inputs);
    gradients_ = found.ok() ? found.take() : Sensitivity::Gradients();
  }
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
    if (state.next < program_.listing().firstResult() + nextStep_)
      values_[state.constant] = last[state.next];
  return outputs;
}

Status LayerProbe::runReadySteps() {
  for (; nextStep_ < steps_.size(); ++nextStep_) {
    // From here on, the program and the float graph may go different ways.
    if (program_.listing().steps[nextStep_].op.isControl()) break;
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
  step.readsInt16 = !actual.empty() && actual[0].dtype == DType::Int16;
  result.actual = Q8C_TRY(step.runner.run(actual, sizes_));
  result.ideal = Q8C_TRY(step.runner.run(ideal, sizes_));
  if (step.expected) measure(step, *std::exchange(step.expected, std::nullopt), result);
  if (lastReader_[listing.firstResult() + index] <= index) result = {};
  return {};
}

void LayerProbe::weigh(Step& step, const Tensor& expected, const Tensor& alone) const {
  const Tensor gradient = gradients_.lookup(step.counterpart.value);
  if (gradient.data == nullptr || gradient.dims != alone.dims) return;
  const Floats factors = step.counterpart.isScaled ? step.fit.inverseScales() : Floats{1};
  Tensor terms = Tensor::copyOf(gradient);
  const std::span<float> values = terms.mutableValues<float>();
  const std::span<const float> want = expected.values<float>();
  const std::span<const float> got = alone.values<float>();
  for (size_t i = 0; i < values.size(); ++i)
    values[i] *= (got[i] - want[i]) * factors[i % factors.size()];
  step.effects += effectOf(terms);
  ++step.weighedCalls;
}

void LayerProbe::measure(Step& step, Tensor expected, Value& result) const {
  const std::optional<QuantizeOp>& quantization = step.counterpart.quantization;
  const bool isQuantized =
      (result.actual.dtype == DType::Int8 || result.actual.dtype == DType::Int16) && quantization;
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
  if (result.isIdeal) {
    step.own.add(expected, alone);
    weigh(step, expected, alone);
  }
  step.accumulated.add(expected, realValues(result.actual, quantization));
  result.ideal = isQuantized ? quantized(expected, result.actual.dtype, *quantization) : expected;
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
                      precisionOf(index), step.own, step.accumulated,
                      step.effects / static_cast<double>(std::max<int64_t>(step.weighedCalls, 1))});
  }
  std::stable_sort(layers.begin(), layers.end(), [](const LayerError& a, const LayerError& b) {
    return std::pair(-a.effect, a.own.sqnrDb()) < std::pair(-b.effect, b.own.sqnrDb());
  });
  return layers;
}

std::vector<std::string> LayerProbe::skipped() const {
  std::vector<std::string> names;
  for (size_t index = 0; index < steps_.size(); ++index) {
    if (steps_[index].own.isEmpty() && !isFloat(precisionOf(index))) {
      names.push_back(program_.listing().steps[index].name);
    }
  }
  return names;
}

DType LayerProbe::precisionOf(size_t index) const {
  const Listing::Step& step = program_.listing().steps[index];
  const bool isQuantized =
      step.op.is<GatherOp>()
          ? steps_[index].counterpart.node && values_[step.operands[0]].actual.dtype == DType::Int8
          : step.op.is<LookupOp>() || step.op.isQ8();
  if (!isQuantized) return DType::Float32;
  return steps_[index].readsInt16 ? DType::Int16 : DType::Int8;
}

}  // namespace q8c
