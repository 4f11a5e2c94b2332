#pragma once

#include "compiler/evaluation/comparison.h"

namespace q8c {

/// Lists only the worst layers.
std::string comparisonToText(const Comparison& comparison);
std::string comparisonToJson(const Comparison& comparison);

}  // namespace q8c
