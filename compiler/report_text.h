#pragma once

#include "compiler/report.h"

namespace q8c {

/// What `explain` prints: inputs and outputs, a table by op, and why ops stay in float.
std::string reportToText(const Report& report, const Signature& signature);

/// As in "100% of 1.81 GMACs in int8".
std::string describeMacs(const Report& report);

}  // namespace q8c
