#pragma once

#include "importers/pt2/weights.h"
#include "support/json/reader.h"

namespace q8c::importer {

/// One of the programs that a .pt2 holds, whichever version of PyTorch laid it out.
struct Pt2Program {
  std::string name;
  Json program;
  /// Parameters and persistent buffers.
  Weights weights;
  /// Other buffers, and tensors that are plain attributes or literals.
  Weights constants;
  std::vector<std::string> warnings{};
};

/// At least one, in the order of their names.
Result<std::vector<Pt2Program>> openPt2(const SharedBytes& file);

}  // namespace q8c::importer
