#include "compiler/driver/calibration.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "compiler/files/paths.h"
#include "compiler/files/statistics_file.h"
#include "ir/caches.h"
#include "ir/op_traits.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

/// Chooses every fourth call at most, spread over the data.
class HoldOut {
 public:
  bool takes(const CallSource::Item& item) {
    constexpr int64_t kEvery = 4;
    constexpr double kEnoughSamples = 32;
    constexpr size_t kMostBytes = size_t{256} << 20;
    // A stream of unknown length is never any further.
    const double due = item.done > 0 ? item.done * kEnoughSamples : kEnoughSamples - 1;
    if (calls_++ % kEvery != 1 || samples_ > due || bytes_ > kMostBytes) return false;
    samples_ += !item.inputs.empty() && item.inputs[0].dims.rank() > 1
                    ? static_cast<double>(item.inputs[0].dims[0])
                    : 1;
    for (const Tensor& input : item.inputs) bytes_ += input.bytes();
    return true;
  }

 private:
  int64_t calls_ = 0;
  double samples_ = 0;
  size_t bytes_ = 0;
};

/// With `heldOut`, some calls go there, and their statistics to `ofHeldOut`.
Result<Statistics> calibrateOn(const Feed& feed, const Graph& graph, const Evaluator& evaluator,
                               Job& job, std::vector<MethodCall>* heldOut, Statistics& ofHeldOut) {
  if (!feed.limits.sampling.spreads && feed.limits.maxSamples > 0) {
    job.warn(
        fmt::format("the model has state, which needs consecutive calls, so it is calibrated on "
                    "the first {} samples",
                    feed.limits.maxSamples));
  }
  const std::shared_ptr<const CallSource> source = Q8C_TRY(feed.open(job.warner()));
  const Progress progress(job, "Calibrating");
  const Calibrator calibrator =
      Q8C_TRY(Calibrator::create(graph, evaluator, job.pipeline.quantization));
  Statistics statistics = Statistics::startFor(graph);
  HoldOut holdOut;
  Q8C_TRY(source->forEachCall(graph.signature(), [&](const CallSource::Item& item) -> Status {
    const bool isHeld = heldOut && calibrator.canMerge() && holdOut.takes(item);
    Q8C_TRY(calibrator.observe(item.inputs, isHeld ? ofHeldOut : statistics));
    if (isHeld) {
      Call& copy = heldOut->emplace_back(MethodCall{feed.method, {}}).inputs;
      for (const Tensor& input : item.inputs) copy.push_back(Tensor::copyOf(input));
    }
    progress.show(item.done);
    return {};
  }));
  return statistics;
}

/// Some models do take these, so it is no error.
bool looksLikeRawPixels(const Node& input, const Statistics& statistics) {
  const ValueStatistics* seen = statistics.of(input);
  if (!seen || input.rank() != 4) return false;
  const auto isChannels = [](const Size& size) { return size == 1 || size == 3; };
  const ValueRange range = seen->extremes();
  return (isChannels(input.shape()[1]) || isChannels(input.shape()[3])) && range.min >= 0 &&
         range.max >= 128 && range.max <= 255;
}

void warnOfOddInputs(const Graph& graph, const Statistics& statistics, Job& job) {
  for (const Node* input : graph.inputs()) {
    if (statistics.peak(*input) == 0.0F && !input->uses().empty()) {
      job.warn(fmt::format(
          "input '{}' was zero throughout calibration; unless it always is, use real samples",
          input->name()));
    }
    if (statistics.peak(*input) == INFINITY) {
      job.warn(
          fmt::format("input '{}' held an infinity in calibration, so what it reaches may stay in "
                      "float; unless it is a mask, remove that sample",
                      input->name()));
    }
    if (looksLikeRawPixels(*input, statistics)) {
      job.warn(fmt::format(
          "input '{}' seems to hold raw pixels from 0 to 255; unless the model takes those, scale "
          "and normalize them as in training",
          input->name()));
    }
  }
}

void warnOfNoData(const Module& model, const std::vector<Statistics>& statistics, Job& job) {
  // These need data, and an error says so.
  if (job.options.mode == Mode::Static || job.options.int8Inputs) return;
  for (const auto& [function, seen] : llvm::zip(model.functions, statistics)) {
    if (seen.calls > 0 || job.backend->capabilities().usesHalf || isQuantized(function.graph) ||
        llvm::none_of(function.graph, computesInFloat))
      continue;
    // Weights in blocks of 8 bits gain nothing from data.
    const bool isDecoder = attendsToCache(function.graph) || keepsCache(function.graph);
    if (isDecoder && job.options.weightBits != 4) continue;
    job.warn(withOptions(
        "without `calibration`{}, products are quantized dynamically where the back end can, and "
        "all else stays in float; about 100 typical samples give a faster and more accurate "
        "program",
        model.functions.size() > 1 ? fmt::format(" for the method '{}'", function.name) : ""));
  }
}

/// Saved statistics have no rows, so those that are merged with them lose theirs too.
void settleRows(const Module& model, std::vector<Statistics>& statistics, Effort effort) {
  for (auto [function, seen] : llvm::zip(model.functions, statistics)) {
    if (seen.moments.empty()) continue;
    seen.reduceToMoments(function.graph);
    seen.makeUpRows(function.graph, sampledRowsFor(effort));
  }
}

Status includeSaved(const Module& model, const std::vector<std::string>& paths,
                    std::vector<Statistics>& statistics) {
  for (const std::string& path : paths) {
    if (llvm::count(paths, path) > 1) return makeError("{}: is given twice", path);
    const std::vector<Statistics> shard =
        Q8C_TRY(splitStatistics(model, Q8C_TRY(readStatistics(path))).within(path));
    for (size_t i = 0; i < shard.size(); ++i) Q8C_TRY(statistics[i].include(shard[i]).within(path));
  }
  return {};
}

}  // namespace

Result<Calibration> calibrateModel(const Module& model, std::span<const Feed> feeds, Job& job,
                                   FunctionRef<bool(size_t method)> holdsOut) {
  const CompileOptions& options = job.options;
  std::vector<Statistics> statistics(model.functions.size());
  if (isQuantized(model)) {
    if (!feeds.empty()) {
      job.warn(withOptions(
          "the model is quantized already, so `calibration` serves only to measure the error"));
    }
    return Calibration{std::move(statistics)};
  }
  Q8C_TRY(checkOutputFile(options.saveStatistics, ".npz", job.inputFiles));
  if (feeds.empty() && options.statistics.empty()) {
    if (!options.saveStatistics.empty())
      return optionError("there are no statistics to save; pass `calibration`");
    warnOfNoData(model, statistics, job);
    return Calibration{std::move(statistics)};
  }

  for (auto [function, seen] : llvm::zip(model.functions, statistics))
    seen = Statistics::startFor(function.graph);
  Q8C_TRY(includeSaved(model, options.statistics, statistics));
  const CpuEvaluator evaluator = job.pipeline.evaluator().withOneState();
  Calibration result;
  std::vector<Statistics> ofHeldOut;
  ofHeldOut.reserve(statistics.size());
  for (const Statistics& seen : statistics)
    ofHeldOut.push_back({.values = {}, .samples = {}, .fingerprint = seen.fingerprint});
  for (const Feed& feed : feeds) {
    const auto& [name, graph] = model.functions[feed.method];
    std::vector<MethodCall>* heldOut =
        holdsOut && holdsOut(feed.method) && !hasState(model) ? &result.heldOut : nullptr;
    Statistics fresh = Q8C_TRY(
        withinMethod(calibrateOn(feed, graph, evaluator, job, heldOut, ofHeldOut[feed.method]),
                     name, model.functions.size()));
    Q8C_TRY(fresh.include(statistics[feed.method]).within(spellOption("calibration")));
    statistics[feed.method] = std::move(fresh);
  }
  if (!result.heldOut.empty()) {
    result.ofTheRest = statistics;
    settleRows(model, result.ofTheRest, options.effort);
    for (auto [seen, held] : llvm::zip(statistics, ofHeldOut))
      Q8C_TRY(seen.include(held).within(spellOption("calibration")));
  }
  warnOfNoData(model, statistics, job);
  for (const auto& [function, seen] : llvm::zip(model.functions, statistics))
    warnOfOddInputs(function.graph, seen, job);
  if (!options.saveStatistics.empty()) {
    for (auto [function, seen] : llvm::zip(model.functions, statistics))
      seen.reduceToMoments(function.graph);
    Q8C_TRY(writeStatistics(options.saveStatistics, joinStatistics(model, statistics)));
  }
  settleRows(model, statistics, options.effort);
  result.statistics = std::move(statistics);
  return result;
}

}  // namespace q8c
