#include "compiler/driver/feeds.h"

#include "importers/data/calls/class_folders.h"
#include "importers/data/calls/sampling.h"
#include "importers/data/calls/spread_calls.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

/// A stream can be read once, so it must keep all the calls that the judge will want again.
size_t callsToKeep(Feed::Purpose purpose, const CompileOptions& options) {
  const bool isJudged = purpose == Feed::Purpose::Validation || options.validate.empty();
  // A metric has data of its own, and ranking the layers takes only a few calls.
  return isJudged && (options.minSqnr || needsLabels(options)) ? SIZE_MAX : kComparedCalls;
}

}  // namespace

Result<std::vector<Feed>> Feed::of(const std::vector<Data>& all, Purpose purpose,
                                   const Module& model, Job& job) {
  const CompileOptions& options = job.options;
  const std::string option = purpose == Purpose::Calibration ? "calibration" : "validate";
  std::vector<Feed> feeds;
  for (const Data& data : all) {
    const Result<size_t> method = model.find(data.method);
    if (!method.ok()) {
      return makeError("{} must say which method its data is for, as in {}: {}",
                       spellOption(option),
                       spellOption(option, fmt::format("{}={}", model.functions[0].name,
                                                       data.path.empty() ? "DATA" : data.path)),
                       method.error().message);
    }
    if (data.path.empty() == !data.next)
      return makeError("{} takes either a path or a stream", spellOption(option));
    const Graph& graph = model.functions[*method].graph;
    Feed& feed = feeds.emplace_back(
        Feed{*method,
             graph.signature(),
             data.path,
             {.batch = options.batch,
              .maxSamples = purpose == Purpose::Calibration ? options.maxSamples : 0,
              .images = options.images,
              .sampling = samplingFor(graph)}});
    if (!data.next) continue;
    feed.batches = std::make_shared<Batches>(
        data.next,
        Batches::Options{option, feed.limits, callsToKeep(purpose, options), data.count});
    feed.batches->setSampling(feed.limits.sampling, job.warner());
  }
  return feeds;
}

Result<std::shared_ptr<const CallSource>> Feed::open(const Warn& warn) const {
  if (batches) return batches;
  DataSet data = Q8C_TRY(DataSet::open(path, limits, warn));
  return std::make_shared<SpreadCalls>(LabelledData(std::move(data)), warn);
}

Result<std::shared_ptr<const CallSource>> Feed::openLabelled(const std::string& labels,
                                                             const Warn& warnOfData,
                                                             const Warn& warn) const {
  if (batches && !labels.empty())
    return optionError("`labels` goes with data in files; batches carry their own");
  if (batches) return batches;
  DataSet data = Q8C_TRY(DataSet::open(path, limits, warnOfData));
  if (labels.empty())
    Q8C_TRY(
        checkSubfoldersAreClasses(data, signature).within(withOptions("`max_drop` needs labels")));
  LabelledData labelled = Q8C_TRY(openLabels(std::move(data), labels, warn));
  if (!labelled.hasLabels())
    return optionError("`max_drop` needs labels; pass `labels`, or images in class subfolders");
  return std::make_shared<SpreadCalls>(std::move(labelled));
}

Result<std::vector<Call>> Feed::firstCalls() const {
  if (batches) return batches->firstCalls(signature, kComparedCalls);
  Feed start = *this;
  start.limits.maxFiles = kComparedCalls;
  std::vector<Call> calls;
  Q8C_TRY(Q8C_TRY(start.open({}))->forEachCall(signature, [&](const CallSource::Item& item) {
    if (calls.size() < kComparedCalls) calls.push_back(item.inputs);
    return Status();
  }));
  return calls;
}

void orderByState(std::vector<Feed>& feeds, const Module& model, Job& job) {
  std::multimap<std::string, size_t> writers;
  for (size_t method = 0; method < model.functions.size(); ++method) {
    for (const Node* update : model.functions[method].graph.updates()) {
      if (update->operand(1) != update->operand(0))
        writers.emplace(update->operand(0)->name(), method);
    }
  }
  std::vector<Feed> ordered;
  const auto awaitedState = [&](const Feed& feed) -> const Node* {
    for (const Node* update : model.functions[feed.method].graph.updates()) {
      const auto [first, last] = writers.equal_range(update->operand(0)->name());
      const auto hasRun = [&](const auto& writer) {
        return writer.second == feed.method ||
               std::ranges::count(ordered, writer.second, &Feed::method) > 0;
      };
      if (first != last && std::none_of(first, last, hasRun)) return update->operand(0);
    }
    return nullptr;
  };
  for (auto next = feeds.begin(); next != feeds.end();) {
    if (awaitedState(*next)) {
      ++next;
      continue;
    }
    ordered.push_back(std::move(*next));
    feeds.erase(next);
    next = feeds.begin();
  }
  for (const Feed& feed : feeds) {
    const std::string& state = awaitedState(feed)->name();
    job.warn(
        fmt::format("the data for '{}' cannot calibrate it, as it reads '{}', which '{}' has not "
                    "filled; give data for that too",
                    model.functions[feed.method].name, state,
                    model.functions[writers.find(state)->second].name));
  }
  feeds = std::move(ordered);
}

Result<std::vector<MethodCall>> firstCallsOf(std::span<const Feed> feeds) {
  std::vector<MethodCall> calls;
  for (const Feed& feed : feeds) {
    for (Call& call : Q8C_TRY(feed.firstCalls())) calls.push_back({feed.method, std::move(call)});
  }
  return calls;
}

}  // namespace q8c
