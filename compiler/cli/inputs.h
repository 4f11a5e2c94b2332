#pragma once

#include "compiler/cli/data_arguments.h"
#include "importers/data/calls/labelled_data.h"
#include "runtime/execution/executable.h"

// Opening the data that the command line names.
namespace q8c::cli {

/// Warns of files and arrays that are passed over.
Result<DataSet> openData(const DataArguments& arguments);

/// Fails, with the reason, if the data has subfolders that cannot stand for the classes.
Status checkSubfoldersAreClasses(const DataSet& data, const Signature& signature);

/// Without a file, the subfolders are the classes, and it warns of one without images.
Result<LabelledData> openLabels(DataSet data, const std::string& labels);

/// The data's first call, or seeded inputs.
Result<Call> timedInputs(const Executable& program, DataArguments input);

/// Images are preprocessed as the program remembers, except where the arguments say otherwise.
Result<DataSet> openInput(const DataArguments& input, const Executable& program);

}  // namespace q8c::cli
