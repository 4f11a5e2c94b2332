#pragma once

#include "importers/data/calls/calls.h"

namespace q8c::cli {

struct DataArguments {
  std::string path;
  DataLimits limits;
};

}  // namespace q8c::cli
