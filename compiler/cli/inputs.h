#pragma once

#include "compiler/cli/commands.h"
#include "importers/data/calls/data_set.h"
#include "runtime/execution/executable.h"

// Opening the data that the command line names.
namespace q8c::cli {

/// The data's first call, or seeded inputs.
Result<Call> timedInputs(const Executable& program, DataArguments input);

/// Images are preprocessed as the program remembers, except where the arguments say otherwise.
Result<DataSet> openInput(const DataArguments& input, const Executable& program);

}  // namespace q8c::cli
