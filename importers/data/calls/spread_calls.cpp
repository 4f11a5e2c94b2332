#include "importers/data/calls/spread_calls.h"

namespace q8c {

Status SpreadCalls::forEachCall(const Signature& signature,
                                FunctionRef<Status(const Item&)> visit) const {
  const DataLimits& limits = data_.data().limits();
  // An image is one sample, so choosing the files was all there is to do.
  if (!limits.feedsPool() || data_.data().holdsImages()) return data_.forEachCall(signature, visit);
  if (chosen_.empty()) {
    SamplePool pool(signature, limits);
    Q8C_TRY(data_.forEachCall(signature, [&](const Item& item) {
      pool.offer(item);
      return Status();
    }));
    chosen_ = Q8C_TRY(pool.takeCalls(warn_).within(data_.data().path()));
  }
  const CallGroup whole;
  for (size_t i = 0; i < chosen_.size(); ++i) {
    const SamplePool::Chosen& call = chosen_[i];
    const double done = static_cast<double>(i + 1) / static_cast<double>(chosen_.size());
    Q8C_TRY(visit({call.inputs, call.labels, done, whole, call.place}).within(call.place));
  }
  return {};
}

}  // namespace q8c
