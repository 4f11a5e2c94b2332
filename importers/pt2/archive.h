#pragma once

#include "support/json/reader.h"
#include "importers/pt2/weights.h"

namespace q8c::importer {

/// What a .pt2 holds, whichever version of PyTorch laid it out.
struct Pt2Archive {
  Json program;
  /// Parameters and persistent buffers.
  Weights weights;
  /// Other buffers, and tensors that are plain attributes or literals.
  Weights constants;
  std::vector<std::string> warnings{};

  static Result<Pt2Archive> open(const SharedBytes& file);
};

}  // namespace q8c::importer
