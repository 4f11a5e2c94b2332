#include "tests/random/reference.h"

#include <cmath>

#include "compiler/cpu_evaluator.h"
#include "importers/data/calls/calls.h"
#include "ir/bodies.h"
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
  if (a.dims != b.dims) return INFINITY;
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
  return isFloat(node.dtype()) &&
         node.is<MatmulOp, ConvOp, AvgPoolOp, AdaptiveAvgPoolOp, ReduceOp, UnaryOp, BinaryOp,
                 LayerNormOp, SoftmaxOp, FftOp, RoiAlignOp>();
}

/// Runs 0 and 1 move all elements up and down, and later ones move each its own way. A sum errs in
/// proportion to its terms, which may cancel, so nudges go by the largest element.
void nudge(Tensor& tensor, unsigned run, Dice& dice) {
  const double step = kNudge * largestOf(tensor) + 1e-7;
  for (float& x : tensor.mutableValues<float>())
    x += static_cast<float>((run < 2 ? run == 0 : dice.flip()) ? step : -step);
}

/// Runs each op by itself, and shares nothing with the executor's way with loops and branches.
class Interpreter {
 public:
  explicit Interpreter(std::optional<unsigned> run) : run_(run), dice_(run.value_or(0)) {}

  Result<Call> call(const Graph& graph, const Call& inputs) {
    bindings_ =
        Q8C_TRY(graph.signature().bind(std::vector<TensorView>(inputs.begin(), inputs.end())));
    for (size_t i = 0; i < inputs.size(); ++i) values_[graph.inputs()[i]] = inputs[i];
    for (const Node& node : graph) {
      if (node.constant()) values_[&node] = *node.constant();
      if (node.initialValue()) values_[&node] = *node.initialValue();
    }
    Q8C_TRY(runBody(Q8C_TRY(findBodies(graph))));
    Call outputs;
    for (const Node* output : graph.outputs()) outputs.push_back(operandOf(output));
    return outputs;
  }

 private:
  const Tensor& operandOf(const Node* node, size_t index = 0) {
    return values_.at(node->operand(index));
  }

  Status runBody(const Body& body) {
    for (const Statement& statement : body) {
      const Node* node = statement.node;
      if (!node->op()->isControl()) {
        Q8C_TRY(runOp(*node));
      } else if (node->is<LoopOp>()) {
        Q8C_TRY(runLoop(statement));
      } else {
        values_[node] = operandOf(node);
        const auto number =
            static_cast<int64_t>(node->is<EnterOp>() ? 0 : values_[node].valueAt(0));
        if (node->is<SizeOp>()) bindings_[node->as<SizeOp>()->symbol.str()] = number;
        const size_t taken = number != 0 ? 0 : 1;
        Q8C_TRY(runBody(statement.bodies[taken]));
        for (const Node* merge : statement.exits) values_[merge] = operandOf(merge, taken);
      }
    }
    return {};
  }

  Status runOp(const Node& node) {
    std::vector<Tensor> operands;
    for (const Node* operand : node.operands()) operands.push_back(values_.at(operand));
    Tensor& value = values_[&node] =
        Q8C_TRY(evaluator_.evaluate(node.op()->bind(bindings_), operands));
    if (run_ && isInexact(node)) nudge(value, *run_, dice_);
    return {};
  }

  Status runLoop(const Statement& loop) {
    for (const Node* next : loop.nexts) values_[next] = operandOf(next->operand(1));
    const auto stops = [&](const Node* next) {
      return next->operand(1)->as<CarryOp>()->isCondition && values_[next].valueAt(0) == 0;
    };
    std::map<const Node*, std::vector<Tensor>> stacks;
    const int64_t count = loop.node->as<LoopOp>()->count.bind(bindings_).value();
    for (int64_t i = 0; i < count && llvm::none_of(loop.nexts, stops); ++i) {
      values_[loop.node] = Tensor::fromValues({}, Ints{i});
      for (const Node* next : loop.nexts) values_[next->operand(1)] = values_[next];
      Q8C_TRY(runBody(loop.bodies[0]));
      for (const Node* next : loop.nexts) values_[next] = operandOf(next);
      for (const Node* stack : loop.exits)
        stacks[stack].push_back(operandOf(stack).reshaped({operandOf(stack).elements()}));
    }
    for (const Node* stack : loop.exits) {
      const Dims dims = stack->type().bind(bindings_).exampleDims();
      values_[stack] =
          count > 0 ? concatenate(stacks[stack]).reshaped(dims) : Tensor(stack->dtype(), dims);
    }
    return {};
  }

  CpuEvaluator evaluator_{1, Isa::Scalar};
  std::optional<unsigned> run_;
  Dice dice_;
  Bindings bindings_;
  std::map<const Node*, Tensor> values_;
};

}  // namespace

Result<Reference> Reference::of(const Graph& graph, const Call& inputs) {
  Reference reference;
  reference.outputs_ = Q8C_TRY(Interpreter(std::nullopt).call(graph, inputs));
  reference.tolerances_.resize(reference.size());
  for (const Node* output : graph.outputs())
    reference.varies_.push_back(output->type().dependsOnData());
  for (unsigned run = 0; run < kNudgedRuns; ++run) {
    const Call nudged = Q8C_TRY(Interpreter(run).call(graph, inputs));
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
    REQUIRE(outputs[output].dtype == outputs_[output].dtype);
    if (!varies_[output]) REQUIRE(outputs[output].dims == outputs_[output].dims);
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
