#include "tests/random/reference.h"

#include <cmath>

#include "compiler/cpu_evaluator.h"
#include "tests/support/dice.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

constexpr double kNudge = 2e-5;
constexpr double kMargin = 4;
constexpr unsigned kNudgedRuns = 4;

double largestOf(const TensorView& tensor) {
  double largest = 0;
  for (const double x : valuesOf(tensor)) {
    if (std::isfinite(x)) largest = std::max(largest, std::abs(x));
  }
  return largest;
}

double distance(const TensorView& a, const TensorView& b) {
  double largest = 0;
  for (int64_t i = 0; i < a.elements(); ++i) {
    const double x = a.valueAt(i);
    const double y = b.valueAt(i);
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    if (!std::isfinite(x - y)) return INFINITY;
    largest = std::max(largest, std::abs(x - y));
  }
  return largest;
}

/// Whether a pass or a kernel may reorder its arithmetic, or use another approximation.
bool isInexact(const Node& node) {
  return isFloat(node.dtype()) && node.is<MatmulOp, ConvOp, AvgPoolOp, AdaptiveAvgPoolOp, ReduceOp,
                                          UnaryOp, BinaryOp, LayerNormOp, SoftmaxOp>();
}

/// Runs 0 and 1 move all elements up and down, and later ones move each its own way. A sum errs in
/// proportion to its terms, which may cancel, so nudges go by the largest element.
void nudge(Tensor& tensor, unsigned run, Dice& dice) {
  const double step = kNudge * largestOf(tensor) + 1e-7;
  for (float& x : tensor.mutableValues<float>())
    x += static_cast<float>((run < 2 ? run == 0 : dice.flip()) ? step : -step);
}

Result<Call> evaluateOpByOp(const Graph& graph, const Call& inputs, std::optional<unsigned> run) {
  const CpuEvaluator evaluator(1, Isa::Scalar);
  const Bindings bindings =
      Q8C_TRY(graph.signature().bind(std::vector<TensorView>(inputs.begin(), inputs.end())));
  Dice dice(run.value_or(0));
  std::map<const Node*, Tensor> values;
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs()[i]] = inputs[i];
  for (const Node& node : graph) {
    if (node.constant()) values[&node] = *node.constant();
    if (node.initialValue()) values[&node] = *node.initialValue();
    if (!node.op()) continue;
    std::vector<Tensor> operands;
    for (const Node* operand : node.operands()) operands.push_back(values[operand]);
    Tensor& value = values[&node] =
        Q8C_TRY(evaluator.evaluate(node.op()->bind(bindings), operands));
    if (run && isInexact(node)) nudge(value, *run, dice);
  }
  Call outputs;
  for (const Node* output : graph.outputs()) outputs.push_back(values[output->operand(0)]);
  return outputs;
}

}  // namespace

Result<Reference> Reference::of(const Graph& graph, const Call& inputs) {
  Reference reference;
  reference.outputs_ = Q8C_TRY(evaluateOpByOp(graph, inputs, std::nullopt));
  reference.tolerances_.resize(reference.size());
  for (unsigned run = 0; run < kNudgedRuns; ++run) {
    const Call nudged = Q8C_TRY(evaluateOpByOp(graph, inputs, run));
    for (size_t i = 0; i < nudged.size(); ++i) {
      double& tolerance = reference.tolerances_[i];
      tolerance = std::max(tolerance, kMargin * distance(reference.outputs_[i], nudged[i]));
    }
  }
  return reference;
}

void Reference::check(const Call& outputs) const {
  REQUIRE(outputs.size() == size());
  for (size_t output = 0; output < size(); ++output) {
    const double tolerance = tolerances_[output];
    CAPTURE(output, tolerance);
    REQUIRE(outputs[output].type().str() == outputs_[output].type().str());
    if (std::isfinite(tolerance)) checkClose(outputs[output], outputs_[output], tolerance);
  }
}

size_t Reference::countTight() const {
  size_t count = 0;
  for (size_t i = 0; i < size(); ++i)
    count += tolerances_[i] <= largestOf(outputs_[i]) / 10 ? 1 : 0;
  return count;
}

}  // namespace q8c::testing
