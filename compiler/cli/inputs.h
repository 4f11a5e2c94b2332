#pragma once

#include "compiler/cli/data_arguments.h"
#include "importers/data/data_set.h"
#include "runtime/executable.h"

// Opening the data that a program is to run on.
namespace q8c::cli {

/// The data's first call, or seeded inputs.
Result<Call> timedInputs(const Executable& program, DataArguments input);

/// Images are preprocessed as the program remembers, except where the arguments say otherwise.
Result<DataSet> openInput(const DataArguments& input, const Executable& program);

}  // namespace q8c::cli
