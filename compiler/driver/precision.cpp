#include "compiler/driver/precision.h"

#include <llvm/ADT/STLExtras.h>

#include <cstring>
#include <set>

#include "compiler/driver/accuracy_target.h"
#include "compiler/driver/calibration.h"
#include "compiler/evaluation/varying_outputs.h"
#include "compiler/search/ladder.h"
#include "quantizer/recipe/recipe_json.h"
#include "support/messages/formatting.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

bool covers(std::span<const Feed> feeds, size_t method) {
  return std::ranges::count(feeds, method, &Feed::method) > 0;
}

bool areSame(const Call& a, const Call& b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) {
    return x.dims == y.dims && x.dtype == y.dtype &&
           (x.bytes() == 0 || std::memcmp(x.data, y.data, x.bytes()) == 0);
  });
}

/// The calls that were held out and, where those are few, others that may show what they do not.
Result<std::vector<MethodCall>> samplesToJudge(const std::vector<MethodCall>& heldOut,
                                               std::span<const Feed> feeds) {
  std::vector<MethodCall> samples = heldOut;
  for (const Feed& feed : feeds) {
    size_t count = 0;
    for (const MethodCall& call : samples) {
      const bool isBatch = !call.inputs.empty() && call.inputs[0].dims.rank() > 1;
      if (call.method == feed.method) count += isBatch ? call.inputs[0].dims[0] : 1;
    }
    for (Call& call : count < kComparedCalls ? Q8C_TRY(feed.firstCalls()) : std::vector<Call>()) {
      const auto isIt = [&](const MethodCall& held) { return areSame(held.inputs, call); };
      if (llvm::none_of(heldOut, isIt) && count++ < kComparedCalls)
        samples.push_back({feed.method, std::move(call)});
    }
  }
  return samples;
}

/// Methods with a state in common take turns, so that each call of a decoder follows one of its
/// encoder.
std::vector<MethodCall> inTurns(std::vector<MethodCall> calls) {
  std::map<size_t, size_t> counts;
  std::multimap<size_t, MethodCall*> byTurn;
  for (MethodCall& call : calls) byTurn.emplace(counts[call.method]++, &call);
  std::vector<MethodCall> ordered;
  ordered.reserve(calls.size());
  for (const auto& [turn, call] : byTurn) ordered.push_back(std::move(*call));
  return ordered;
}

/// Whether the calls can be paired off.
bool haveEqualCounts(const std::vector<MethodCall>& calls) {
  const auto countOf = [&](const MethodCall& call) {
    return std::ranges::count(calls, call.method, &MethodCall::method);
  };
  return llvm::all_of(calls,
                      [&](const MethodCall& call) { return countOf(call) == countOf(calls[0]); });
}

Result<std::vector<Trial>> trialsFor(const Module& model, std::span<const Feed> feeds,
                                     std::span<const Feed> validation,
                                     const Calibration& calibration, bool addsRandom) {
  std::vector<MethodCall> samples = Q8C_TRY(firstCallsOf(validation));
  std::vector<Feed> others(feeds.begin(), feeds.end());
  std::erase_if(others, [&](const Feed& feed) { return covers(validation, feed.method); });
  llvm::append_range(samples, Q8C_TRY(samplesToJudge(calibration.heldOut, others)));
  if (hasState(model) && haveEqualCounts(samples)) samples = inTurns(std::move(samples));
  std::vector<size_t> unsampled;
  for (size_t method = 0; addsRandom && method < model.functions.size(); ++method) {
    if (std::ranges::count(samples, method, &MethodCall::method) == 0 &&
        !model.functions[method].graph.inputs().empty())
      unsampled.push_back(method);
  }
  std::vector<Trial> trials = trialsOf(model, samples);
  if (!unsampled.empty()) trials.push_back(trialOfRandom(model, unsampled, calibration.statistics));
  return trials;
}

std::string describeNoise(double noise) {
  const double percent = 100 * std::sqrt(noise);
  return fmt::format("{:.{}f}%", percent, percent < 10 ? 1 : 0);
}

std::string describe(const Closeness& found, const Node& output) {
  const std::string agreement = fmt::format("{} of {}", found.agreeing, found.predictions);
  if (!isFloat(output.dtype())) return agreement + " values are as in float";
  const double worst = std::max(found.worstSampleNoise, found.worstChannelNoise);
  return fmt::format(
      "typically off by {} of what varies, and by {} in the worst {}{}",
      describeNoise(found.typicalNoise), describeNoise(worst),
      worst == found.worstSampleNoise ? "sample" : "channel",
      found.predictions > 0 && holdsScores(output) ? "; top-1 as in float for " + agreement : "");
}

std::string outputName(const Module& model, size_t method, size_t output) {
  const auto& [name, graph] = model.functions[method];
  return (model.functions.size() > 1 ? name + "." : "") + graph.outputs()[output]->name();
}

std::string basisOf(size_t calls, size_t heldOut, bool hasValidation) {
  if (hasValidation) return fmt::format("on {}, with the validation data", counted(calls, "call"));
  if (heldOut == 0) return fmt::format("on {} that calibration has seen", counted(calls, "call"));
  return fmt::format("on {}, with {} held out while layers were chosen", counted(calls, "call"),
                     heldOut < calls ? std::to_string(heldOut) : "all");
}

/// The lines of the summary. Warns of each output that the judge is not content with.
std::vector<std::string> describe(const Verdict& verdict, const Judge& judge, const Module& model,
                                  std::string basis, Job& job) {
  std::vector<std::string> probes;
  std::vector<std::string> lines{std::move(basis)};
  std::set<std::string> warned;
  for (const auto& [trial, methods] : llvm::zip(judge.trials(), verdict.found)) {
    if (!trial.isReal && !llvm::is_contained(probes, trial.name)) probes.push_back(trial.name);
    for (size_t method = 0; method < methods.size(); ++method) {
      for (size_t output = 0; output < methods[method].size(); ++output) {
        const Closeness& found = methods[method][output];
        const std::string name = outputName(model, method, output);
        const std::string text = describe(found, *model.functions[method].graph.outputs()[output]);
        if (trial.isReal && found.samples > 0) lines.push_back(fmt::format("{}: {}", name, text));
        if (found.marginDb >= 0 || !warned.insert(name).second) continue;
        job.warn(withOptions(
            "output '{}' is far from the float model's on {}: {}. The settings or parameters that "
            "were given "
            "keep layers from climbing; drop them, or see `q8c eval` for the layers to blame",
            name, trial.name, text));
      }
    }
  }
  if (!judge.hasSamples()) return {};
  if (!probes.empty()) lines[0] += "; also tried on " + joinWithCommas(probes);
  return lines;
}

}  // namespace

Result<ChosenProgram> choosePrecision(const Module& reference, const Module& model,
                                      std::span<const Feed> feeds, Job& job) {
  const CompileOptions& options = job.options;
  const std::vector<Feed> validation =
      Q8C_TRY(Feed::of(options.validate, Feed::Purpose::Validation, model, job));
  std::vector<MethodSource> ofTarget = Q8C_TRY(openValidation(reference, feeds, validation, job));
  // A metric of the user's expects the model's own outputs.
  const std::optional<Module> wider =
      hasAccuracyTarget(options) ? std::nullopt : withCandidatesAsOutputs(model);
  const Module& judged = wider ? *wider : model;
  Ladder ladder = Q8C_TRY(Ladder::create(judged, job.pipeline));
  const bool mayClimb = ladder.hasFreeLayers();
  Calibration calibration = Q8C_TRY(calibrateModel(
      model, feeds, job, [&](size_t method) { return mayClimb && !covers(validation, method); }));
  if (mayClimb && feeds.empty() && validation.empty() && !options.statistics.empty()) {
    job.warn(
        withOptions("statistics hold no samples, so the program is judged on random inputs alone; "
                    "give about 30 real ones in `validate`"));
  }

  const bool judges = !isQuantized(model) && !job.backend->capabilities().usesHalf &&
                      (mayClimb || options.measuresError || hasAccuracyTarget(options));
  std::vector<Trial> trials;
  if (judges) trials = Q8C_TRY(trialsFor(model, feeds, validation, calibration, mayClimb));
  if (job.pipeline.quantization.recipe.global.values.weightBits == 4) {
    for (Trial& trial : trials) trial.bars = trial.bars.forNarrowWeights();
  }
  const Judge judge = Q8C_TRY(Judge::create(judged, std::move(trials), job.pipeline));
  std::optional<TargetJudge> target;
  if (hasAccuracyTarget(options))
    target.emplace(Q8C_TRY(TargetJudge::create(reference, std::move(ofTarget), options)));

  const Progress progress(job, "Choosing precisions");
  // Layers are chosen on calls that their scales have not seen. The program then learns from those
  // too.
  std::optional<Verdict> unseen;
  if (!calibration.heldOut.empty()) {
    unseen = Q8C_TRY(ladder.climb(judge, std::exchange(calibration.ofTheRest, {}),
                                  Ladder::Attempt::Rehearsal))
                 .verdict;
    progress.show(0.5);
  }
  const std::string chosen = recipeToJson(ladder.recipe());
  const bool maySpend = !target && judge.hasSamples();
  if (maySpend && unseen) ladder.spendMargin(*unseen);
  Ladder::Outcome outcome = Q8C_TRY(ladder.climb(
      judge, calibration.statistics, unseen ? Ladder::Attempt::Later : Ladder::Attempt::First,
      target ? Ladder::TargetMargin([&](auto program) { return target->marginDb(program); })
             : Ladder::TargetMargin()));
  if (maySpend && !unseen && ladder.spendMargin(outcome.verdict)) {
    outcome = {};
    outcome = Q8C_TRY(ladder.climb(judge, calibration.statistics, Ladder::Attempt::Later));
  }
  Recipe& recipe = job.pipeline.quantization.recipe;
  const bool hasClimbed = ladder.recipe().rules.size() > recipe.rules.size();
  recipe = ladder.recipe();
  // The figures of the sibling are the honest ones, unless this one is worse or has climbed
  // further.
  const bool showsUnseen = unseen && recipeToJson(recipe) == chosen &&
                           unseen->marginDb(0) < outcome.verdict.marginDb(0) &&
                           unseen->marginDb() >= 0;
  if (hasClimbed || target) recipe.global.set(&Settings::climb, false);

  if (wider)
    outcome.program = Q8C_TRY(runPipeline(model.clone(), job.pipeline, calibration.statistics));
  ChosenProgram result{std::move(outcome.program)};
  for (CompiledMethod& method : result.methods) method.rounding.reset();
  const size_t calls = judge.hasSamples() ? judge.trials()[0].calls.size() : 0;
  result.closeness = describe(showsUnseen ? *unseen : outcome.verdict, judge, judged,
                              basisOf(calls, calibration.heldOut.size(), !validation.empty()), job);
  if (!target) return result;
  if (!outcome.meetsTarget) {
    return makeError(
        "the accuracy target is missed even with every layer in float; lower it, or drop any int8 "
        "inputs and outputs and plugins' passes");
  }
  result.target = target->describe() + Q8C_TRY(saveFoundRecipe(job));
  return result;
}

}  // namespace q8c
