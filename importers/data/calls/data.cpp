#include "q8c/importers/data.h"

namespace q8c {

Data Data::of(std::vector<Call> calls, std::string method) {
  const size_t count = calls.size();
  // Each copy of the stream has a place of its own.
  const auto next = [calls = std::move(calls), read = size_t{0}](
                        const Signature& signature) mutable -> Result<std::optional<Batch>> {
    if (read == calls.size()) return std::optional<Batch>();
    const Call& call = calls[read++];
    Q8C_TRY(signature.bind(std::vector<TensorView>(call.begin(), call.end()))
                .within(fmt::format("calibration call {}", read - 1)));
    Batch batch;
    for (size_t i = 0; i < call.size(); ++i)
      batch.arrays.push_back({signature.inputs[i].name, call[i]});
    return batch;
  };
  return {.method = std::move(method), .next = next, .count = count};
}

}  // namespace q8c
