#pragma once

#include "compiler/cpu_evaluator.h"
#include "importers/data/calls/calls.h"
#include "q8c/importers/import.h"

namespace q8c {

/// Imports a model, tells `warn` what the importer changed, and runs q8c's float passes.
Result<Module> openFloatModel(const std::string& path, const ImportOptions& options,
                              const Warn& warn, const Poll& poll = {});

/// The same for a model in memory, or for the method of that name.
Result<Module> toFloatModel(const Module& model, const std::string& method, const Poll& poll);

}  // namespace q8c
