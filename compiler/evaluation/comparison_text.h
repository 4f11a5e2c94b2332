#pragma once

#include "compiler/evaluation/comparison.h"

namespace q8c {

/// Lists only the worst layers.
std::string assessmentToText(const Assessment& assessment);
std::string assessmentToJson(const Assessment& assessment);

}  // namespace q8c
