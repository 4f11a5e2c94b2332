#pragma once

#include "compiler/report.h"

namespace q8c {

/// The form that `--report` writes and that a .q8p file carries.
std::string reportToJson(const Report& report, const Signature& signature);
Result<Report> reportFromJson(std::string_view text);

}  // namespace q8c
