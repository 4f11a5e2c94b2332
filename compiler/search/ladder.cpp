#include "compiler/search/ladder.h"

#include <llvm/ADT/STLExtras.h>

#include "quantizer/annotation/claims.h"
#include "quantizer/methods/weight_matrix.h"

namespace q8c {
namespace {

/// It aims this much too high, which saves rounds.
constexpr double kAimDb = 1.5;
constexpr double kAimAtTargetDb = 0.5;
/// Beyond this margin, nothing is worth any time.
constexpr double kAmpleDb = 10;
/// So many rounds take small steps, and so many more take large ones. Later ones go straight to
/// float.
constexpr int kPatientRounds = 6;
constexpr int kPolishingRounds = 3;
/// Polishing may add this share of the time that climbing did.
constexpr double kSpareShare = 0.25;
/// In MACs, about what a call takes to start. A model within it may be polished at any cost.
constexpr double kNegligibleTime = 2e6;

bool isDefault(Settings settings, const Settings& global) {
  // A width for the whole model says where its layers start.
  if (settings.weightBits == global.weightBits) settings.weightBits = 0;
  if (settings.laneTolerance == global.laneTolerance) settings.laneTolerance = 0;
  settings.activationBits = settings.activationBits == 8 ? 0 : settings.activationBits;
  return settings == Settings();
}

std::string reasonFor(const Blame& blame, double share, const Trial& trial) {
  if (!blame.followsToOutputs)
    return fmt::format("the outputs were off on {}, and it rounded more coarsely than most",
                       trial.name);
  return fmt::format("it caused {:.{}f}% of the outputs' error on {}", 100 * share,
                     share < 0.01 ? 2 : 0, trial.name);
}

}  // namespace

struct Ladder::Step {
  size_t method;
  size_t source;
  Rung to;
  double gain;
  double time;
  bool widens = false;
};

struct Ladder::Plan {
  /// The shares of the error that it is to remove, and that it must for any step to be taken.
  double wanted;
  double least = 0;
  double budget = INFINITY;
  bool keepsProducts = false;
  bool goesToFloat = false;
  bool overrulesRecipe = false;
};

Result<Ladder> Ladder::create(const Module& model, PipelineOptions options) {
  Ladder ladder(model, std::move(options));
  const QuantizeOptions& quantization = ladder.options_.quantization;
  const std::shared_ptr<const Backend> backend = Q8C_TRY(makeBackend(ladder.options_.backend));
  for (const auto& [name, graph] : model.functions) {
    const NodeSettings settings = Q8C_TRY(resolveSettings(graph, quantization));
    const bool isFixed = isQuantized(graph) || backend->capabilities().usesHalf;
    std::vector<Layer>& layers =
        ladder.layers_.emplace_back(isFixed ? std::vector<Layer>() : layersOf(graph, *backend));
    std::vector<bool>& isFree = ladder.isFree_.emplace_back();
    for (Layer& layer : layers) {
      const Settings& own = settings.ofSource(isFree.size());
      if (own.activationBits == 8) layer.timeAt(Rung::Int16).reset();
      isFree.push_back(layer.timeAt(Rung::Float) && isDefault(own, settings.global()));
      ladder.time_ += layer.timeAt(Rung::Static).value_or(0);
    }
    if (isFixed) continue;
    const Annotations claims =
        Q8C_TRY(collectClaims(graph, settings, quantization.quantizers, quantization.observers));
    for (const Node& node : graph) {
      if (claims.of(node) && !node.origins().empty()) isFree[node.origins().front()] = false;
      if (!hasWeightMatrix(node)) continue;
      const Target::WeightLimits limits = backend->weightLimits(node);
      ladder.mayBoundLanes_ |= limits.weightsPerLane > 0 && !limits.needsLanes;
    }
  }
  return ladder;
}

bool Ladder::hasFreeLayers() const {
  return llvm::any_of(
      isFree_, [](const std::vector<bool>& method) { return llvm::is_contained(method, true); });
}

bool Ladder::spendMargin(const Verdict& verdict) {
  // Tiny models have nothing to gain.
  constexpr double kLeastTime = 10 * kNegligibleTime;
  // Where a few layers cause most of the error, the others' lanes cost nothing. So it tries this
  // much even with no margin to speak of.
  constexpr double kLeastDb = 1.5;
  constexpr double kNearMissDb = -1;
  constexpr double kMostDb = 3;
  // Few layers take all that they may, so the outputs' error grows by about this much of it.
  constexpr double kTakenShare = 0.3;
  if (!mayBoundLanes_ || !hasFreeLayers() || time_ < kLeastTime ||
      marginToKeep(verdict) < kNearMissDb ||
      options_.quantization.recipe.global.has("lane_tolerance"))
    return false;
  double spentDb = kMostDb;
  for (const std::vector<Closeness>& method : verdict.found[0]) {
    for (const Closeness& output : method) {
      // Beyond the usual comfort, it is that of near ties.
      const double kept =
          addedTime_ > 0 ? output.comfortDb : std::max(output.comfortDb - kMostDb, 0.0);
      spentDb = std::min(spentDb, (output.typicalMarginDb - kept) / 2);
    }
  }
  if (spentDb < kNearMissDb / 2) return false;
  spentDb = std::max(spentDb, kLeastDb);
  laneTolerance_ = std::round(10 * (std::pow(10, spentDb / 10) - 1) / kTakenShare) / 10;
  return true;
}

double Ladder::marginToKeep(const Verdict& verdict) const {
  return verdict.marginDb(verdict.worstTrial(addedTime_ > 0), addedTime_ > 0);
}

Recipe Ladder::recipe() const {
  Recipe recipe = options_.quantization.recipe;
  if (laneTolerance_ > 0) recipe.global.set(&Settings::laneTolerance, laneTolerance_);
  for (const auto& [function, layers] : llvm::zip(model_->functions, layers_)) {
    for (const auto& [source, layer] : llvm::zip(function.graph.sourceOps, layers)) {
      if (!layer.rung) continue;
      Rule& rule =
          recipe.rules.emplace_back(Rule{{{Selector::Node, source.name}}, overridesOf(layer)});
      if (layers_.size() > 1) rule.conditions.push_back({Selector::Method, function.name});
    }
  }
  return recipe;
}

Result<Ladder::Outcome> Ladder::attempt(const std::vector<Statistics>& statistics) const {
  PipelineOptions options = options_;
  options.quantization.recipe = recipe();
  std::vector<CompiledMethod> program = Q8C_TRY(runPipeline(model_->clone(), options, statistics));
  Verdict verdict = Q8C_TRY(judge_->assess(program));
  return Outcome{std::move(program), std::move(verdict)};
}

Result<Blame> Ladder::blame(Outcome& outcome, size_t trial,
                            const std::vector<Statistics>& statistics) {
  // Most models never get here, and are spared the memory.
  if (!std::exchange(options_.keepsRounding, true) || !outcome.program[0].rounding) {
    PipelineOptions options = options_;
    options.quantization.recipe = recipe();
    outcome.program.clear();
    outcome.program = Q8C_TRY(runPipeline(model_->clone(), options, statistics));
  }
  Result<Blame> found = assignBlame(outcome.program, *judge_, outcome.verdict, trial, options_);
  for (CompiledMethod& method : outcome.program) method.rounding.reset();
  return found;
}

/// One for each layer, the best first.
std::vector<Ladder::Step> Ladder::stepsFor(const Blame& blame, const Plan& plan) const {
  std::vector<Step> steps;
  for (size_t method = 0; method < blame.ofLayers.size(); ++method) {
    for (size_t source = 0; source < layers_[method].size(); ++source) {
      const Layer& layer = layers_[method][source];
      const Damage& damage = blame.ofLayers[method][source];
      const bool isFree = isFree_[method][source];
      if (damage.blockBits == 4 && isFree && damage.weights > damage.activations) {
        steps.push_back({method, source, Rung::Static, damage.weights, layer.timeToWiden, true});
        continue;
      }
      // Scales for each block are as fine as int8 gets.
      const Rung from =
          std::max(layer.rung.value_or(Rung::Static), damage.blockBits > 0 ? Rung::Int16
                                                      : damage.isDynamic   ? Rung::Dynamic
                                                                           : Rung::Static);
      const std::optional<Rung> next = layer.above(from);
      if (!next || damage.total() == 0 || !(isFree || plan.overrulesRecipe)) continue;
      const auto stepTo = [&](Rung to) {
        // Whether a finer int8 gains all that, the next round tells.
        const double gain = to == Rung::Float ? damage.total() : damage.activations;
        const double before = layer.timeAt(from).value_or(*layer.timeAt(Rung::Static));
        return Step{method, source, to, gain, std::max(*layer.timeAt(to) - before, 1.0)};
      };
      // Evening out channels may mend the weights too, but no later rung does.
      const bool isOfWeights = damage.weights > 2 * damage.activations && *next != Rung::Even;
      const bool mayFloat = !(plan.keepsProducts && layer.isProduct);
      const Step step =
          stepTo(!isFree || plan.goesToFloat || (isOfWeights && mayFloat) ? Rung::Float : *next);
      if (step.to != Rung::Float || mayFloat) steps.push_back(step);
      if (step.to == Rung::Even) steps.back().gain += damage.weights / 2;
    }
  }
  std::ranges::stable_sort(steps, std::greater(),
                           [](const Step& step) { return step.gain / step.time; });
  return steps;
}

bool Ladder::takeSteps(const Blame& blame, const Plan& plan, size_t trial) {
  const double total = blame.total();
  std::vector<Step> steps = stepsFor(blame, plan);
  double possible = 0;
  for (const Step& step : steps) possible += step.gain;
  // Gradients overstate errors that ruin an output. Those must all go before the rest can show.
  const double left =
      (1 - plan.wanted) * (blame.followsToOutputs ? std::min(total, 2 * blame.measured) : total);
  const double spare =
      std::clamp(left - (total - possible), std::min(left, possible) / 4, possible * 0.95);
  const double wanted = possible - spare;
  // However cheap, a step that gains so little only adds to the report.
  const double trifle = spare / 2 / static_cast<double>(steps.size() + 1);
  double gain = 0;
  double time = 0;
  std::erase_if(steps, [&](const Step& step) {
    if (gain >= wanted || step.gain < trifle || time + step.time > plan.budget) return true;
    gain += step.gain;
    time += step.time;
    return false;
  });
  // The last step is often so large that cheaper ones before it are not needed.
  for (size_t i = steps.size(); i-- > 0;) {
    if (gain - steps[i].gain < wanted) continue;
    gain -= steps[i].gain;
    steps.erase(steps.begin() + static_cast<ptrdiff_t>(i));
  }
  if (steps.empty() || gain < plan.least * total) return false;
  for (const Step& step : steps) take(step, blame, trial);
  return true;
}

void Ladder::take(const Step& step, const Blame& blame, size_t trial) {
  Layer& layer = layers_[step.method][step.source];
  layer.rung = step.to;
  layer.isWidened = layer.isWidened || step.widens;
  layer.evens = layer.evens || step.to == Rung::Even;
  layer.reason = reasonFor(blame, blame.ofLayers[step.method][step.source].total() / blame.total(),
                           judge_->trials()[trial]);
  addedTime_ += step.time;
}

bool Ladder::floatAll() {
  bool hasChanged = false;
  for (std::vector<Layer>& method : layers_) {
    for (Layer& layer : method) {
      if (!layer.above(layer.rung.value_or(Rung::Static))) continue;
      layer.rung = Rung::Float;
      layer.reason =
          "the accuracy target was missed, and the judge's calls showed no layer to blame";
      hasChanged = true;
    }
  }
  return hasChanged;
}

bool Ladder::widenSensitiveLayers(const Blame& blame) {
  // Of what it would cost to widen all; and how many times its share a layer must gain.
  constexpr double kBudgetShare = 0.02;
  constexpr double kLeastLeverage = 3;
  std::vector<Step> steps = stepsFor(blame, {.wanted = 1});
  std::erase_if(steps, [](const Step& step) { return !step.widens; });
  double allGain = 0;
  double allTime = 0;
  for (const Step& step : steps) {
    allGain += step.gain;
    allTime += step.time;
  }
  double budget = kBudgetShare * allTime;
  bool hasWidened = false;
  for (const Step& step : steps) {
    if (step.time > budget || step.gain * allTime <= kLeastLeverage * allGain * step.time) continue;
    budget -= step.time;
    take(step, blame, 0);
    hasWidened = true;
  }
  return hasWidened;
}

Result<Ladder::Outcome> Ladder::polish(Outcome outcome, const std::vector<Statistics>& statistics) {
  // In dB, and as a share of the error.
  constexpr double kLeastMeasuredGain = 0.5;
  constexpr double kLeastExpectedGain = 0.3;
  const bool isTiny = time_ < kNegligibleTime;
  const double limit = isTiny ? INFINITY : (1 + kSpareShare) * addedTime_;
  const double ample = isTiny ? 2 * kAmpleDb : kAmpleDb;
  // Even so, a program whose products are all quantized is worth keeping so.
  const bool keepsProducts =
      !isTiny || llvm::none_of(layers_, [](const std::vector<Layer>& method) {
        return llvm::any_of(method, [](const Layer& layer) {
          return layer.isProduct && layer.rung == Rung::Float;
        });
      });
  Layers best = layers_;
  Verdict bestVerdict = outcome.verdict;
  bool isBest = true;
  for (int round = 0; round < kPolishingRounds && outcome.verdict.marginDb(0) < ample; ++round) {
    const Blame found = Q8C_TRY(blame(outcome, 0, statistics));
    const Plan plan{.wanted = 0.8,
                    .least = kLeastExpectedGain,
                    .budget = limit - addedTime_,
                    .keepsProducts = keepsProducts};
    if (!found.followsToOutputs || !takeSteps(found, plan, 0)) break;
    outcome = {};
    outcome = Q8C_TRY(attempt(statistics));
    isBest = outcome.verdict.marginDb() >= 0 &&
             outcome.verdict.marginDb(0) > bestVerdict.marginDb(0) + kLeastMeasuredGain;
    if (isBest) std::tie(best, bestVerdict) = std::pair(layers_, outcome.verdict);
  }
  if (isBest) return outcome;
  layers_ = std::move(best);
  outcome = {};
  return attempt(statistics);
}

Result<Ladder::Outcome> Ladder::climb(const Judge& judge, const std::vector<Statistics>& statistics,
                                      Attempt kind, const TargetMargin& target) {
  // Where the recipe's own choices cause nearly all the error, the other layers cannot make up for
  // it.
  constexpr double kLeastOwnShare = 0.05;
  constexpr double kLeastGainDb = 1;
  constexpr double kNarrowMissDb = 1;
  const bool polishes = kind != Attempt::Later;
  judge_ = &judge;
  for (auto [layers, seen] : llvm::zip(layers_, statistics)) {
    for (Layer& layer : layers) {
      if (seen.calls == 0) layer.timeAt(Rung::Even) = layer.timeAt(Rung::Int16) = std::nullopt;
    }
  }
  const Layers start = layers_;
  Outcome outcome = Q8C_TRY(attempt(statistics));
  if (laneTolerance_ > 0 && marginToKeep(outcome.verdict) < 0) {
    laneTolerance_ = 0;
    outcome = {};
    outcome = Q8C_TRY(attempt(statistics));
  }
  const double firstMargin = outcome.verdict.marginDb();
  if (kind == Attempt::Rehearsal && firstMargin < 0 && firstMargin > -kNarrowMissDb) return outcome;
  const bool seeksComfort = polishes && judge.hasSamples() && outcome.verdict.marginDb(0) < 0;
  bool isStuck = !hasFreeLayers();
  bool hasPassed = false;
  for (int round = 0; !judge_->trials().empty(); ++round) {
    // What is sought beyond the bars starts with small steps again.
    if (outcome.verdict.marginDb() >= 0 && !std::exchange(hasPassed, true)) round = 0;
    const double targetMargin = target ? Q8C_TRY(target(outcome.program)) : INFINITY;
    outcome.meetsTarget = targetMargin >= 0;
    const size_t worst = outcome.verdict.worstTrial(seeksComfort);
    const double margin = isStuck ? INFINITY : outcome.verdict.marginDb(worst, seeksComfort);
    if (margin >= 0 && outcome.meetsTarget) break;
    const bool isForTarget = margin >= 0;
    const double shortfallDb = (isForTarget ? kAimAtTargetDb - targetMargin : kAimDb - margin) +
                               std::max(round - kPatientRounds, 0);
    const Plan plan{.wanted = std::min(1 - std::pow(10, -shortfallDb / 10),
                                       round < kPatientRounds ? 0.8 : 0.95),
                    .least = isForTarget ? 0 : kLeastOwnShare,
                    .goesToFloat = round >= 2 * kPatientRounds,
                    .overrulesRecipe = isForTarget};
    const size_t trial = isForTarget ? 0 : worst;
    if (takeSteps(Q8C_TRY(blame(outcome, trial, statistics)), plan, trial) ||
        (isForTarget && floatAll())) {
      outcome = {};
      outcome = Q8C_TRY(attempt(statistics));
    } else if (isForTarget || std::exchange(isStuck, true)) {
      break;
    }
  }
  const double margin = outcome.verdict.marginDb();
  if (margin >= 0 && options_.quantization.recipe.global.values.weightBits == 4) {
    const bool seeksMore =
        polishes && !target && addedTime_ == 0 && judge.hasSamples() && hasFreeLayers();
    if (!seeksMore || !widenSensitiveLayers(Q8C_TRY(blame(outcome, 0, statistics)))) return outcome;
    outcome = {};
    return climb(judge, statistics, Attempt::Later);
  }
  if (margin >= 0)
    return polishes && !target && firstMargin < 0 && judge_->hasSamples()
               ? polish(std::move(outcome), statistics)
               : std::move(outcome);
  if (target || margin >= firstMargin + kLeastGainDb || margin == firstMargin) return outcome;
  // The cause lies elsewhere, as in a plugin's pass.
  layers_ = start;
  outcome = {};
  return attempt(statistics);
}

}  // namespace q8c
