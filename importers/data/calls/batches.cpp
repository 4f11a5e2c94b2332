#include "importers/data/calls/batches.h"

#include "importers/data/calls/label_files.h"
#include "importers/data/calls/sample_pool.h"

namespace q8c {

void Batches::setSampling(Sampling sampling, Warn warn) const {
  if (read_ > 0) return;
  // A stream of unknown length may have no end.
  const bool isEndless = options_.count == 0 && options_.limits.maxSamples > 0;
  if (sampling.spreads && isEndless && warn) {
    warn(
        fmt::format("{}: has no length, so `max_samples` takes its first samples; unless it is "
                    "shuffled, give a list or a DataLoader with a length",
                    options_.name));
  }
  sampling.spreads = sampling.spreads && !isEndless;
  options_.limits.sampling = std::move(sampling);
  warn_ = std::move(warn);
}

Status Batches::keepSpreadSamples(const Signature& signature) const {
  if (!options_.limits.feedsPool() || hasEnded_) return {};
  SamplePool pool(signature, options_.limits);
  while (!hasEnded_) {
    Q8C_TRY(readNext(signature, [&](const Item& item) {
      pool.offer(item);
      return Status();
    }));
  }
  for (LabelledCall& call : Q8C_TRY(pool.takeCalls(warn_).within(options_.name)))
    kept_.push_back(std::move(call));
  return {};
}

Status Batches::visitBatch(const Batch& batch, const Signature& signature,
                           FunctionRef<Status(const Item&)> visit) const {
  DataLimits limits = options_.limits;
  const bool endsEarly = limits.maxSamples > 0 && !limits.feedsPool();
  if (endsEarly) limits.maxSamples -= samples_;
  const CallGroup group = Q8C_TRY(splitIntoCalls(batch.arrays, signature, limits));
  samples_ += group.samples;
  hasEnded_ = endsEarly && group.samples >= limits.maxSamples;

  const Tensor allLabels = batch.labels ? Q8C_TRY(toLabels(*batch.labels).within("its labels"))
                                        : Tensor(DType::Int64, {0});
  const auto mismatch = [&] {
    return makeError("has labels of shape {}, which is not one for each prediction",
                     allLabels.dims.str());
  };
  const double done =
      options_.count == 0
          ? 0
          : std::min(1.0, static_cast<double>(read_) / static_cast<double>(options_.count));
  Labels left = allLabels.values<int64_t>();
  for (size_t index = 0; index < group.calls.size(); ++index) {
    const Call& call = group.calls[index];
    Labels labels;
    if (batch.labels) {
      const Predictions predictions = Q8C_TRY(Predictions::of(call, signature));
      const int64_t count = group.ofSamples(index, predictions.dims.elements());
      if (count > std::ssize(left)) return mismatch();
      labels = left.first(count);
      left = left.subspan(labels.size());
      Q8C_TRY(checkClasses(labels, predictions.classes));
    }
    if (options_.limits.feedsPool() || kept_.size() >= options_.keptCalls) {
      Q8C_TRY(visit({call, labels, done, group, options_.name, index}));
      continue;
    }
    LabelledCall& kept = kept_.emplace_back(LabelledCall{{}, {labels.begin(), labels.end()}});
    for (const Tensor& input : call) kept.inputs.push_back(Tensor::copyOf(input));
    // The visitor may hold on to the copy.
    Q8C_TRY(visit({kept.inputs, labels, done, group, options_.name, index}));
  }
  return left.empty() || hasEnded_ ? Status() : mismatch();
}

Status Batches::readNext(const Signature& signature, FunctionRef<Status(const Item&)> visit) const {
  const std::optional<Batch> batch = Q8C_TRY(next_(signature));
  if (batch) {
    const std::string place = fmt::format("{}, batch {}", options_.name, read_++);
    return visitBatch(*batch, signature, visit).within(place);
  }
  hasEnded_ = true;
  return read_ > 0 ? Status() : makeError("{}: holds no batch", options_.name);
}

Status Batches::forEachCall(const Signature& signature,
                            FunctionRef<Status(const Item&)> visit) const {
  Q8C_TRY(keepSpreadSamples(signature));
  const CallGroup whole;
  for (size_t i = 0; i < kept_.size(); ++i) {
    const double done = static_cast<double>(i + 1) / static_cast<double>(kept_.size());
    Q8C_TRY(visit({kept_[i].inputs, kept_[i].labels, hasEnded_ ? done : 0, whole, options_.name})
                .within(options_.name));
  }
  while (!hasEnded_) Q8C_TRY(readNext(signature, visit));
  return {};
}

Result<std::vector<Call>> Batches::firstCalls(const Signature& signature, size_t count) const {
  Q8C_TRY(keepSpreadSamples(signature));
  count = std::min(count, options_.keptCalls);
  while (!hasEnded_ && kept_.size() < count)
    Q8C_TRY(readNext(signature, [](const Item& /*item*/) { return Status(); }));
  std::vector<Call> calls;
  for (size_t i = 0; i < count && i < kept_.size(); ++i) calls.push_back(kept_[i].inputs);
  return calls;
}

}  // namespace q8c
