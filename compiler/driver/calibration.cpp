#include "compiler/driver/calibration.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "compiler/files/paths.h"
#include "compiler/files/statistics_file.h"
#include "ir/op_traits.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

Result<Statistics> calibrateOn(const Feed& feed, const Graph& graph, const Evaluator& evaluator,
                               Job& job) {
  if (!feed.limits.sampling.spreads && feed.limits.maxSamples > 0) {
    job.warn(
        fmt::format("the model has state, which needs consecutive calls, so it is calibrated on "
                    "the first {} samples",
                    feed.limits.maxSamples));
  }
  const std::shared_ptr<const CallSource> source = Q8C_TRY(feed.open(job.warner()));
  const Progress progress(job, "Calibrating");
  return calibrate(graph, evaluator, job.pipeline.quantization, [&](auto visit) {
    return source->forEachCall(graph.signature(), [&](const CallSource::Item& item) {
      Status status = visit(item.inputs);
      progress.show(item.done);
      return status;
    });
  });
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
  for (const auto& [function, seen] : llvm::zip(model.functions, statistics)) {
    if (seen.calls > 0 || job.backend->capabilities().usesHalf || isQuantized(function.graph) ||
        llvm::none_of(function.graph, computesInFloat))
      continue;
    job.warn(withOptions(
        "without `calibration`{}, products are quantized dynamically where the back end can, and "
        "all else stays in float; about 100 typical samples give a faster and more accurate "
        "program",
        model.functions.size() > 1 ? fmt::format(" for the method '{}'", function.name) : ""));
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

Result<std::vector<Statistics>> statisticsFor(const Module& model, std::span<const Feed> feeds,
                                              Job& job) {
  const CompileOptions& options = job.options;
  std::vector<Statistics> statistics(model.functions.size());
  if (isQuantized(model)) {
    if (!feeds.empty()) {
      job.warn(withOptions(
          "the model is quantized already, so `calibration` serves only to measure the error"));
    }
    return statistics;
  }
  Q8C_TRY(checkOutputFile(options.saveStatistics, ".npz", job.inputFiles));
  if (feeds.empty() && options.statistics.empty()) {
    if (!options.saveStatistics.empty())
      return optionError("there are no statistics to save; pass `calibration`");
    warnOfNoData(model, statistics, job);
    return statistics;
  }

  for (auto [function, seen] : llvm::zip(model.functions, statistics))
    seen = Statistics::startFor(function.graph);
  Q8C_TRY(includeSaved(model, options.statistics, statistics));
  const CpuEvaluator evaluator = job.pipeline.evaluator().withOneState();
  for (const Feed& feed : feeds) {
    const auto& [name, graph] = model.functions[feed.method];
    Statistics fresh = Q8C_TRY(
        withinMethod(calibrateOn(feed, graph, evaluator, job), name, model.functions.size()));
    Q8C_TRY(fresh.include(statistics[feed.method]).within(spellOption("calibration")));
    statistics[feed.method] = std::move(fresh);
  }
  warnOfNoData(model, statistics, job);
  for (const auto& [function, seen] : llvm::zip(model.functions, statistics))
    warnOfOddInputs(function.graph, seen, job);
  if (!options.saveStatistics.empty())
    Q8C_TRY(writeStatistics(options.saveStatistics, joinStatistics(model, statistics)));
  return statistics;
}

}  // namespace q8c
