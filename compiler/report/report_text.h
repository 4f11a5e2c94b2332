#pragma once

#include "compiler/report/report.h"

namespace q8c {

/// What `explain` prints: inputs and outputs, a table by op, and why ops stay in float.
std::string reportToText(llvm::ArrayRef<Report> methods);

/// As in "100% of 1.81 GMACs in int8".
std::string describeMacs(const Report& report);

/// As in "40 of 52 nodes that do work, in 7 partitions".
std::string describeDelegation(const Report& report);

}  // namespace q8c
