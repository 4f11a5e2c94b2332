#pragma once

#include "compiler/report/report.h"
#include "importers/data/images/image_options.h"

namespace q8c {

/// The form that `--report` writes and that a .q8p file carries.
std::string reportToJson(const Report& report, const Signature& signature);
Result<Report> reportFromJson(std::string_view text);

/// The report with an entry that tells `run` and `eval` how to preprocess images.
std::string withImageOptions(const std::string& report, const ImageOptions& options);
/// Empty if the report has no such entry.
Result<ImageOptions> imageOptionsFromJson(std::string_view report);

}  // namespace q8c
