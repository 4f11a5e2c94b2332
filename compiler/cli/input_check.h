#pragma once

#include "importers/data/calls.h"
#include "runtime/listing.h"

namespace q8c::cli {

/// Warns, once for each cause, of inputs that a program's static scales would ruin.
class InputCheck {
 public:
  explicit InputCheck(const Listing& listing);

  void look(const Call& call, const std::string& file);

 private:
  struct Input {
    std::string name;
    /// What its levels stand for, if it is quantized as it comes.
    std::optional<std::pair<float, float>> range{};
  };

  std::vector<Input> inputs_;
  bool looksForNan_ = false;
};

}  // namespace q8c::cli
