#include "compiler/search/blame.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/evaluation/gradients.h"
#include "importers/aten/expressions.h"
#include "ir/bodies.h"
#include "ir/op_traits.h"
#include "ir/walks.h"
#include "q8c/ir/op_kinds.h"

namespace q8c {
namespace {

constexpr size_t kMostExhibits = 6;
/// In MACs of the float model, which runs about four times over.
constexpr double kExhibitBudget = 2e10;
constexpr double kMostHeldElements = 6e8;
/// Gradients that explain less of the measured error have missed its way.
constexpr double kLeastExplained = 0.03;
/// Beyond this, errors are too large for a gradient to tell their size.
constexpr double kRuinousLoss = 100;

/// The float graph, with a further output for each rounding that says how much it matters.
class ErrorGraph {
 public:
  ErrorGraph(const CompiledMethod& method, const NodeSettings& settings, const Evaluator& evaluator)
      : rounded_(method.rounding->after),
        target_(*method.backend),
        settings_(settings),
        evaluator_(evaluator),
        graph_(method.rounding->before.clone()),
        pass_(graph_),
        ownOutputs_(graph_.outputs().size()) {}

  Status build(bool followsToOutputs) {
    owners_ = ownersOf(Q8C_TRY(findBodies(graph_)));
    if (followsToOutputs) {
      pass_.propagate([&](Node& node, std::optional<unsigned> operand, const Value& gradient) {
        addSource(node, operand, gradient);
      });
    } else {
      for (Node* node : pass_.nodes()) {
        if (node->op()) addSource(*node, std::nullopt, {});
        for (unsigned index = 0; index < node->operands().size(); ++index)
          addSource(*node, index, {});
      }
    }
    Q8C_TRY(pass_.finish(evaluator_));
    evaluation_ = Q8C_TRY(evaluator_.prepare(graph_));
    return {};
  }

  Status run(Call inputs, const Call& seeds, std::vector<Damage>& layers, double& ports) {
    llvm::append_range(inputs, seeds);
    const Call outputs = Q8C_TRY(evaluation_->run(inputs, {}));
    for (const auto& [source, output] :
         llvm::zip(sources_, llvm::drop_begin(outputs, ownOutputs_))) {
      const double effect = output.valueAt(0);
      if (!std::isfinite(effect)) continue;
      if (source.culprits.empty()) ports += effect;
      for (const unsigned culprit : source.culprits)
        (source.isWeight ? layers[culprit].weights : layers[culprit].activations) +=
            effect / static_cast<double>(source.culprits.size());
    }
    return {};
  }

 private:
  using Value = importer::Value;
  struct Source {
    Origins culprits;
    bool isWeight;
  };

  /// The same node among the q/dq pairs.
  [[nodiscard]] const Node* twinOf(const Node& node) const {
    if (node.op()) return rounded_.find(node.name());
    const bool isOutput = node.kind() == Node::Kind::Output;
    const llvm::ArrayRef<Node*> own = isOutput ? graph_.outputs() : graph_.updates();
    return (isOutput ? rounded_.outputs()
                     : rounded_.updates())[llvm::find(own, &node) - own.begin()];
  }

  /// What the q/dq pairs before the twin's operand make of the exact value.
  static Value repeatRounding(const Node& operand, const Value& exact) {
    if (!operand.is<QuantizeOp, DequantizeOp, DynamicRoundOp>()) return exact;
    return importer::emit(*operand.op(), {repeatRounding(*operand.operand(0), exact)});
  }

  /// The layers that must climb for the value to reach the reader unrounded.
  [[nodiscard]] Origins culpritsOf(const Node& value, const Node& reader) const {
    Origins culprits;
    if (settings_.isInt8Port(value) || settings_.isInt8Port(reader)) return culprits;
    const auto accuse = [&](const Node& node) {
      if (!node.origins().empty()) culprits.push_back(node.origins().front());
    };
    const auto isQuantized = [](const Node& node) { return node.op() && !node.staysFloat; };
    const Node& writer = lookBack(value, [&](const Node& node) {
      return isQuantized(node) && (onlyMovesData(node) || node.is<ClampOp>());
    });
    const Node* twin = isQuantized(writer) ? rounded_.find(writer.name()) : nullptr;
    if (twin && !twin->operand(0)->is<DynamicRoundOp>() && !target_.writesFloat(writer))
      accuse(writer);
    if (isQuantized(reader)) accuse(reader);
    if (culprits.empty()) accuse(onlyMovesData(value) || !twin ? value : writer);
    return culprits;
  }

  void addSource(Node& node, std::optional<unsigned> operand, const Value& gradient) {
    const Node* twin = twinOf(node);
    if (!twin) return;
    if (!operand) return addWeights(node, *twin, gradient);
    Node& value = *node.operand(*operand);
    // What only moves levels leaves the error to the op that computes with them.
    if (value.constant() || (onlyMovesData(node) && !node.staysFloat && node.op())) return;
    const Value exact = pass_.valueOf(&value);
    const Value rounded = repeatRounding(*twin->operand(*operand), exact);
    if (rounded.node() != &value)
      addEffect(value, exact, rounded, gradient, {culpritsOf(value, node), false});
  }

  void addWeights(Node& node, const Node& twin, const Value& gradient) {
    const auto isRounded = [](const Node* x) {
      return x->is<DequantizeOp, BlockDequantizeOp>() && x->operand(0)->constant();
    };
    if (llvm::none_of(twin.operands(), isRounded) || node.origins().empty()) return;
    importer::Values operands;
    for (const Node* operand : twin.operands()) {
      if (isRounded(operand)) {
        Value& floats = dequantized_[operand];
        if (floats.isNone())
          floats = pass_.constant(
              evaluator_.evaluate(*operand->op(), {*operand->operand(0)->constant()}).take());
        operands.push_back(floats);
      } else {
        // A bias has taken up the mean error, and may be new.
        operands.push_back(operand->constant() ? pass_.constant(*operand->constant())
                                               : pass_.valueOf(node.operand(operands.size())));
      }
    }
    addEffect(node, pass_.valueOf(&node), importer::emit(*node.op(), operands), gradient,
              {{node.origins().front()}, true});
  }

  /// Adds up a number over all the times that the node runs.
  Value summedOverRuns(Value number, const Node& node) {
    using importer::emit;
    for (Owner body = owners_.lookup(&node); body.node && number.node();
         body = owners_.lookup(body.node)) {
      const Value owner = pass_.valueOf(graph_.find(body.node->name()));
      const Value zero =
          pass_.constant(Tensor::filled(DType::Float32, number.node()->type().exampleDims(), 0));
      if (body.node->is<LoopOp>()) {
        const Value sum = emit(CarryOp{}, {zero, owner});
        number = emit(NextOp{}, {importer::add(sum, number), sum});
      } else {
        number = emit(MergeOp{number.shape()},
                      {body.otherwise ? zero : number, body.otherwise ? number : zero, owner});
      }
    }
    return number;
  }

  void addEffect(const Node& node, const Value& exact, const Value& rounded, const Value& gradient,
                 Source source) {
    using namespace importer;
    const auto energyOf = [](const Value& x) {
      return reduce(ReduceFn::Sum, flatten(square(x)), {0});
    };
    const Value error = sub(rounded, exact);
    Value effect;
    if (gradient.isNone()) {
      const Value signal = summedOverRuns(energyOf(exact), node);
      effect = div(summedOverRuns(energyOf(error), node), signal);
    } else {
      // The errors of a channel may add up over an image, and those of a row along it. Between
      // those they are independent, so their squares add, which varies far less than the square of
      // the sum.
      const Value terms = withAxis(mul(error, gradient));
      const int64_t last = terms.rank() - 1;
      const Value byChannel =
          energyOf(last > 1 ? reduce(ReduceFn::Sum, mergeAxes(terms, 1, last - 1), {1}) : terms);
      effect =
          last > 1 ? maximum(byChannel, energyOf(reduce(ReduceFn::Sum, terms, {last}))) : byChannel;
    }
    if (!effect.node()) return;
    graph_.addOutput("effect", effect.node());
    sources_.push_back(std::move(source));
  }

  const Graph& rounded_;
  const Target& target_;
  const NodeSettings& settings_;
  const Evaluator& evaluator_;
  Graph graph_;
  BackwardPass pass_;
  size_t ownOutputs_;
  llvm::DenseMap<const Node*, Owner> owners_;
  llvm::DenseMap<const Node*, Value> dequantized_;
  std::vector<Source> sources_;
  std::unique_ptr<Evaluation> evaluation_;
};

Result<Blame> blameOn(std::span<const CompiledMethod> program, const Trial& trial,
                      llvm::ArrayRef<Judge::Exhibit> exhibits, bool followsToOutputs,
                      const PipelineOptions& options) {
  Blame blame{.ofLayers = {}, .followsToOutputs = followsToOutputs};
  const CpuEvaluator evaluator = options.evaluator().withOneState();
  bool isStateful = false;
  for (const CompiledMethod& method : program) {
    std::vector<Damage>& layers = blame.ofLayers.emplace_back(method.graph.sourceOps.size());
    isStateful = isStateful || !method.graph.updates().empty();
    for (const Node& node : method.rounding->after) {
      if (isProduct(node) && node.operand(0)->is<DynamicRoundOp>() && !node.origins().empty())
        layers[node.origins().front()].isDynamic = true;
      const auto* blocks = isProduct(node) ? node.operand(1)->as<BlockDequantizeOp>() : nullptr;
      if (blocks && !node.origins().empty())
        layers[node.origins().front()].blockBits = blocks->matrix.bits;
    }
  }
  std::vector<std::optional<ErrorGraph>> errors(program.size());
  std::vector<std::unique_ptr<Evaluation>> plain(program.size());
  for (size_t index = 0; index <= std::ranges::max(exhibits, {}, &Judge::Exhibit::index).index;
       ++index) {
    const auto& [method, inputs] = trial.calls[index];
    const CompiledMethod::Rounding& rounding = *program[method].rounding;
    const auto* exhibit = std::ranges::find(exhibits, index, &Judge::Exhibit::index);
    if (exhibit != exhibits.end()) {
      if (!errors[method])
        Q8C_TRY(errors[method]
                    .emplace(program[method], rounding.settings, evaluator)
                    .build(followsToOutputs));
      Q8C_TRY(errors[method]->run(inputs, exhibit->seeds(), blame.ofLayers[method], blame.ofPorts));
    } else if (isStateful) {
      if (!plain[method]) plain[method] = Q8C_TRY(evaluator.prepare(rounding.before));
      Q8C_TRY(plain[method]->run(inputs, {}));
    }
  }
  return blame;
}

}  // namespace

double Blame::total() const {
  double sum = ofPorts;
  for (const std::vector<Damage>& method : ofLayers) {
    for (const Damage& layer : method) sum += layer.total();
  }
  return sum;
}

Result<Blame> assignBlame(std::span<const CompiledMethod> program, const Judge& judge,
                          const Verdict& verdict, size_t trial, const PipelineOptions& options) {
  const Trial& tried = judge.trials()[trial];
  std::vector<Judge::Exhibit> exhibits;
  double spent = 0;
  double loss = 0;
  double measured = 0;
  bool fits = true;
  for (Judge::Exhibit& exhibit : judge.exhibits(verdict, trial)) {
    if (exhibits.size() == kMostExhibits || spent > kExhibitBudget) break;
    const MethodCall& call = tried.calls[exhibit.index];
    const CallWork work = workOf(program[call.method].rounding->before, call.inputs);
    spent += work.time();
    // No gradient passes through a body.
    fits = fits && work.elements <= kMostHeldElements &&
           llvm::none_of(program[call.method].rounding->before,
                         [](const Node& node) { return node.isInBody; });
    loss += std::min(exhibit.loss, kRuinousLoss);
    measured += exhibit.loss;
    exhibits.push_back(std::move(exhibit));
  }
  if (exhibits.empty()) return Blame{};
  if (fits) {
    // It fails where sizes broadcast that only a run could tell apart.
    Result<Blame> blame = blameOn(program, tried, exhibits, true, options);
    if (blame.ok() && blame->total() > kLeastExplained * loss) {
      Blame found = blame.take();
      found.measured = measured > 0 ? measured : found.total();
      return found;
    }
  }
  return blameOn(program, tried, exhibits, false, options);
}

}  // namespace q8c
