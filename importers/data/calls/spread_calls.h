#pragma once

#include "importers/data/calls/labelled_data.h"
#include "importers/data/calls/sample_pool.h"

namespace q8c {

/// A data set's calls, or as many samples as its limit allows, from all over it. The first pass
/// chooses those and keeps them in memory.
class SpreadCalls final : public CallSource {
 public:
  explicit SpreadCalls(LabelledData data, Warn warn = {})
      : data_(std::move(data)), warn_(std::move(warn)) {}

  [[nodiscard]] Status forEachCall(const Signature& signature,
                                   FunctionRef<Status(const Item&)> visit) const override;

 private:
  LabelledData data_;
  Warn warn_;
  mutable std::vector<SamplePool::Chosen> chosen_;
};

}  // namespace q8c
