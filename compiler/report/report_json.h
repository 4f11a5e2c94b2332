#pragma once

#include "compiler/report/report.h"
#include "runtime/execution/executable.h"

namespace q8c {

/// The form of a report's file. A .q8p carries that of each method by itself.
std::string reportToJson(llvm::ArrayRef<Report> methods);

/// The one that a method carries. A model that runs as it is has an empty one.
Result<Report> reportOf(const Executable& method);
Result<std::vector<Report>> reportsOf(const Executable::Methods& methods);

/// Without the method's name and signature, which the program has.
Result<Report> reportFromJson(std::string_view text);

}  // namespace q8c
