#include "quantizer/methods/equalization.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "quantizer/methods/balance.h"
#include "quantizer/methods/even_results.h"
#include "quantizer/methods/weight_matrix.h"

namespace q8c {
namespace {

// The least gain that is worth a change which is free, one that adds ops, and a copy of a weight.
constexpr double kGainIfFolded = 1.1;
constexpr double kGainIfAdded = 1.6;
constexpr double kGainIfUntied = 2;
/// Under a static scale, a raised channel has less room for values that calibration missed.
constexpr double kGainIfStatic = 2;
/// Fewer rows say little of each channel's range.
constexpr int64_t kEnoughRows = 128;
/// Channels that differ this much are balanced even from few rows, and at the cost of a float op.
constexpr double kDecisiveGain = 32;
/// Below this spread of the channels, no such gain is worth searching for.
constexpr float kLeastSpread = 6;
/// By what share of its calibrated width a channel may exceed its calibrated peak.
constexpr float kMargin = 0.5F;

/// The nodes from an activation back to the one whose constants can take its scales.
struct Chain {
  std::vector<Node*> nodes;
  bool passesShifts = true;
  float ceiling = kInfinity;

  [[nodiscard]] Node& producer() const { return *nodes.back(); }
};

bool hasConstantParameters(const Node& norm) {
  return norm.operands().size() > 1 &&
         llvm::all_of(norm.operands().drop_front(),
                      [](const Node* x) { return x->constant() != nullptr; });
}

/// An activation that may be worth balancing.
struct Candidate {
  std::vector<Node*> readers;
  std::optional<Chain> chain;
  /// Empty in a function without data.
  ValueStatistics expected;
  bool mayShift;

  /// The elements of the weights that balancing it changes, in order.
  [[nodiscard]] std::vector<const void*> weights() const {
    std::vector<const void*> all;
    all.reserve(readers.size() + 1);
    for (const Node* reader : readers) all.push_back(reader->operand(1)->constant()->data);
    if (chain && isProduct(chain->producer()))
      all.push_back(chain->producer().operand(1)->constant()->data);
    llvm::sort(all);
    return all;
  }
};

/// Balances the activations of one function.
class Equalizer {
 public:
  explicit Equalizer(QuantizerContext& context)
      : graph_(context.graph), context_(context), statistics_(context.statistics) {}

  /// By name, since giving a product a bias replaces its node.
  [[nodiscard]] std::vector<std::string> candidates() const {
    std::vector<std::string> names;
    for (const Node& node : graph_) {
      if (llvm::any_of(node.uses(), [&](Use use) { return isReader(use); }))
        names.push_back(node.name());
    }
    return names;
  }

  [[nodiscard]] std::optional<Candidate> describe(const std::string& name) const {
    Node& activation = *graph_.find(name);
    const ValueStatistics* seen = statistics_.of(activation);
    if (context_.isCalibrated() && (!seen || seen->lows.size() < 2 ||
                                    !seen->extremes().isBounded() || seen->extremes().peak() == 0))
      return std::nullopt;
    std::vector<Node*> readers;
    for (const Use use : activation.uses()) {
      if (isReader(use)) readers.push_back(use.user);
    }
    const std::optional<Chain> chain =
        readers.size() == activation.uses().size() ? chainTo(activation) : std::nullopt;
    if (readers.empty()) return std::nullopt;

    const bool isDynamic =
        llvm::all_of(readers, [&](const Node* x) { return context_.isDynamic(*x); });
    const bool mayShift = (!chain || chain->passesShifts) &&
                          llvm::all_of(readers, [](const Node* x) { return x->is<MatmulOp>(); });
    if (!context_.isCalibrated()) return Candidate{readers, chain, {}, mayShift};
    ValueStatistics expected = isDynamic ? *seen : withMargins(*seen, chain);
    if (!isDynamic && evensOut(readers)) leaveRoomInChannels(expected);
    return Candidate{readers, chain, std::move(expected), mayShift};
  }

  /// Empty unless it gains enough.
  [[nodiscard]] std::optional<Balance> search(const Candidate& activation) const {
    const auto& [readers, chain, expected, mayShift] = activation;
    if (!context_.isCalibrated() ||
        (!chain && !context_.isDynamic(*readers[0]) && !evensOut(readers) &&
         statistics_.spread(*readers[0]->operand(0)) < kLeastSpread))
      return std::nullopt;
    BalanceProblem problem{expected, {readers.begin(), readers.end()}};
    problem.mayShift = mayShift;
    if (chain) {
      problem.ceiling = chain->ceiling;
      const Node& producer = chain->producer();
      if (isProduct(producer) &&
          context_.settings.of(producer).granularity == Granularity::PerTensor)
        problem.perTensorProducer = &producer;
    }
    Balance found = findBalance(problem, context_);
    if (!(found.gain >= leastGain(readers, chain.has_value()))) return std::nullopt;
    return found;
  }

  void apply(const Candidate& activation, const Balance& found) {
    const std::vector<Node*>& readers = activation.readers;
    if (!context_.isCalibrated()) {
      rescale(activation, found);
      for (Node* reader : readers) compensate(*reader, found);
      return;
    }
    std::vector<RowSample> samples;
    samples.reserve(readers.size());
    for (const Node* reader : readers)
      samples.push_back(statistics_.rowsOf(*reader)->rescaled(found.scales, found.shifts));
    const ValueStatistics after =
        rebalanced(activation.expected, found, samples[0].rows(), samples[0].depth());
    statistics_.values[rescale(activation, found)->name()] = after;
    for (size_t i = 0; i < readers.size(); ++i) {
      statistics_.samples.insert_or_assign(rowSampleKey(*readers[i]), std::move(samples[i]));
      compensate(*readers[i], found);
    }
  }

 private:
  [[nodiscard]] bool mayChange(const Node& node) const {
    return context_.settings.of(node).equalize && !context_.settings.isExcluded(node) &&
           !context_.claims.of(node) && !context_.isSetApart(node);
  }

  [[nodiscard]] bool evensOut(const std::vector<Node*>& readers) const {
    return llvm::any_of(readers,
                        [&](const Node* x) { return context_.settings.of(*x).evenChannels; });
  }

  [[nodiscard]] bool isReader(Use use) const {
    const Node& product = *use.user;
    if (use.index != 0 || !hasWeightMatrix(product) || !mayChange(product) ||
        context_.target.whyNotInt8(product))
      return false;
    // Sixteen bits hold uneven channels, and the weights are better left as they are.
    if (context_.settings.of(product).isWide()) return false;
    // What other observers would make of rescaled channels cannot be told afterwards.
    const auto observer = parseEnum<ObserverKind>(context_.settings.of(product).observer);
    if (!context_.isDynamic(product) && (!observer || observer >= ObserverKind::MovingAverage))
      return false;
    const RowSample* rows = statistics_.rowsOf(product);
    // A function without data can still follow one that has some.
    if (context_.isCalibrated() && !(rows && rows->count() > 2)) return false;
    // A weight that many steps share would be copied for each.
    return product.operand(1)->uses().size() <= 2;
  }

  [[nodiscard]] std::optional<Chain> chainTo(Node& activation) const {
    Chain chain{{&activation}};
    for (Node* node = &activation; node->op() && mayChange(*node); chain.nodes.push_back(node)) {
      if (node->is<LayerNormOp>() && hasConstantParameters(*node)) {
        chain.passesShifts = chain.passesShifts && node->operands().size() > 2;
        return chain;
      }
      if (hasWeightMatrix(*node))
        return node->operand(1)->soleUser() ? std::optional(chain) : std::nullopt;
      const auto* clamp = node->as<ClampOp>();
      const bool commutes =
          clamp ? clamp->min == 0 : node->is<ReshapeOp, MaxPoolOp, AvgPoolOp, AdaptiveAvgPoolOp>();
      if (!commutes) break;
      Node* operand = node->operand(0);
      if (!operand->soleUser() || operand->rank() == 0 ||
          operand->shape().back() != node->shape().back())
        break;
      // The statistics of a pooled value do not tell how near the clamp came to cutting off.
      if (clamp && clamp->max < kInfinity && !chain.passesShifts) break;
      if (clamp) chain.ceiling = std::min(chain.ceiling, clamp->max);
      chain.passesShifts = chain.passesShifts && node->is<ReshapeOp>();
      node = operand;
    }
    return std::nullopt;
  }

  [[nodiscard]] double leastGain(const std::vector<Node*>& readers, bool folds) const {
    if (evensOut(readers)) return folds ? kGainIfFolded : kGainIfAdded;
    double gain = folds ? kGainIfFolded : kGainIfAdded;
    for (const Node* reader : readers) {
      if (!reader->operand(1)->soleUser()) gain = std::max(gain, kGainIfUntied);
      if (!context_.isDynamic(*reader)) gain = std::max(gain, kGainIfStatic);
      const bool leavesInt8 = !folds && !context_.isDynamic(*reader);
      if (leavesInt8 || statistics_.rowsOf(*reader)->count() < kEnoughRows) gain = kDecisiveGain;
    }
    return gain;
  }

  /// What a static scale must cover once each channel fills it. A channel that a ReLU kept quiet in
  /// the samples may wake, and only its range before the ReLU tells how far.
  [[nodiscard]] ValueStatistics withMargins(ValueStatistics seen,
                                            const std::optional<Chain>& chain) const {
    const ValueStatistics* before = chain ? statistics_.of(chain->producer()) : nullptr;
    if (!before || before->lows.size() != seen.lows.size() || chain->nodes.size() == 1) return seen;
    for (size_t i = 0; i < seen.highs.size(); ++i) {
      const float reach = before->highs[i] + kMargin * (before->highs[i] - before->lows[i]);
      seen.highs[i] = std::max(seen.highs[i], std::min(reach, chain->ceiling));
    }
    return seen;
  }

  void markScaled(Node& node, const Balance& balance) {
    node.isRescaled = true;
    auto seen = statistics_.values.extract(node.name());
    if (seen && seen.mapped().lows.size() == balance.scales.size())
      statistics_.values[node.name()] = rebalanced(seen.mapped(), balance, {}, 1);
  }

  /// Gives the value that the readers then read.
  Node* rescale(const Candidate& activation, const Balance& balance) {
    return activation.chain ? foldInto(*activation.chain, balance)
                            : insertBefore(activation.readers, balance);
  }

  Node* foldInto(Chain chain, const Balance& balance) {
    Node*& producer = chain.nodes.back();
    producer = rescaleResult(graph_, *producer, balance);
    for (Node* node : chain.nodes) markScaled(*node, balance);
    return chain.nodes[0];
  }

  Node* insertBefore(const std::vector<Node*>& readers, const Balance& balance) {
    Node* value = readers[0]->operand(0);
    const Graph::Iterator<Node, true> start(graph_, value->getIterator());
    Node* next = &*std::find_if(
        start, graph_.end(), [&](const Node& node) { return llvm::is_contained(readers, &node); });
    const std::string name = value->name();
    const auto apply = [&](BinaryFn fn, const Floats& terms, std::string_view suffix) {
      Node* constant = graph_.addConstant(fmt::format("{}.{}", name, nameOf(fn)),
                                          Tensor::fromValues({std::ssize(terms)}, terms), next);
      value = *graph_.addOp(name + std::string(suffix), BinaryOp{fn}, {value, constant}, next);
      value->addOrigins(readers[0]->origins());
      context_.balancingOps.insert(value->name());
    };
    if (balance.isShifted) apply(BinaryFn::Sub, balance.shifts, ".shifted");
    Floats inverses = balance.scales;
    for (float& inverse : inverses) inverse = 1 / inverse;
    apply(BinaryFn::Mul, inverses, ".balanced");
    for (Node* reader : readers) reader->setOperand(0, value);
    return value;
  }

  void compensate(Node& reader, const Balance& balance) {
    context_.applied[reader.name()].equalizedOperand = true;
    const WeightMatrix matrix(reader);
    Tensor weights = Tensor::copyOf(matrix.rows());
    const int64_t width = matrix.depth / matrix.taps;
    std::vector<double> terms(matrix.outputs);
    for (int64_t run = 0; run < matrix.outputs * matrix.taps; ++run) {
      const int64_t first = matrix.groupOf(run / matrix.taps) * width;
      float* weight = weights.mutableValues<float>().data() + run * width;
      double term = 0;
      for (int64_t i = 0; balance.isShifted && i < width; ++i)
        term += static_cast<double>(weight[i]) * balance.shifts[first + i];
      for (int64_t i = 0; i < width; ++i) weight[i] *= balance.scales[first + i];
      terms[run / matrix.taps] += term;
    }
    replaceConstant(graph_, reader, 1, matrix.stored(weights));
    if (balance.isShifted) addToBias(graph_, reader, terms);
  }

  Graph& graph_;
  QuantizerContext& context_;
  Statistics& statistics_;
};

/// The activations, one to a function, whose readers have the same weights.
using Twins = std::vector<std::pair<Equalizer*, std::string>>;

/// The first searches, for the extremes of all, and all follow it.
void balanceAlike(const Twins& twins) {
  std::vector<Candidate> all;
  for (const auto& [equalizer, name] : twins) {
    std::optional<Candidate> activation = equalizer->describe(name);
    if (!activation) return;
    all.push_back(std::move(*activation));
  }
  Candidate joint = all[0];
  for (const Candidate& other : llvm::drop_begin(all)) {
    if (!other.expected.lows.empty() && other.expected.lows.size() != joint.expected.lows.size())
      return;
    includeRows(other.expected.lows, joint.expected.lows, joint.expected.highs);
    includeRows(other.expected.highs, joint.expected.lows, joint.expected.highs);
    joint.mayShift = joint.mayShift && other.mayShift;
    const auto ceilingOf = [](const Candidate& x) {
      return x.chain ? x.chain->ceiling : kInfinity;
    };
    if (ceilingOf(other) != ceilingOf(joint)) return;
  }
  const std::optional<Balance> found = twins[0].first->search(joint);
  for (size_t i = 0; found && i < twins.size(); ++i) twins[i].first->apply(all[i], *found);
}

/// Leaves out the activations whose weights another function reads in another way.
std::vector<Twins> findTwins(std::span<Equalizer> equalizers, SharedWeights shared) {
  std::vector<Twins> groups;
  std::map<std::vector<const void*>, size_t> groupOf;
  for (Equalizer& equalizer : equalizers) {
    for (std::string& name : equalizer.candidates()) {
      const std::optional<Candidate> activation =
          equalizers.size() > 1 ? equalizer.describe(name) : std::nullopt;
      const auto weights = activation ? activation->weights() : std::vector<const void*>();
      if (equalizers.size() > 1 && !activation) continue;
      const bool isShared = llvm::any_of(weights, [&](const void* x) { return shared.find(x); });
      const size_t group =
          isShared ? groupOf.try_emplace(weights, groups.size()).first->second : groups.size();
      if (group == groups.size()) groups.emplace_back();
      groups[group].emplace_back(&equalizer, std::move(name));
    }
  }
  for (const auto& [weights, group] : groupOf) {
    Twins& twins = groups[group];
    const auto isReadByAll = [&](const void* weight) {
      return shared.find(weight) && shared.find(weight)->functions == twins.size();
    };
    if (!llvm::all_of(weights, isReadByAll) ||
        std::ranges::adjacent_find(twins, {}, &Twins::value_type::first) != twins.end())
      twins.clear();
  }
  std::erase(groups, Twins());
  return groups;
}

}  // namespace

void equalize(std::span<QuantizerContext> functions, SharedWeights shared) {
  if (llvm::none_of(functions, [](const auto& each) { return each.isCalibrated(); })) return;
  std::vector<Equalizer> equalizers(functions.begin(), functions.end());
  for (const Twins& twins : findTwins(equalizers, std::move(shared))) balanceAlike(twins);
}

}  // namespace q8c
