#pragma once

#include "importers/data/calls/labelled_data.h"

namespace q8c {

/// Fails, with the reason, if the data has subfolders that cannot stand for the classes.
Status checkSubfoldersAreClasses(const DataSet& data, const Signature& signature);

/// Without a file, the subfolders are the classes, and it warns of one without images.
Result<LabelledData> openLabels(DataSet data, const std::string& labels, const Warn& warn);

}  // namespace q8c
