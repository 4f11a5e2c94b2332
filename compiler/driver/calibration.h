#pragma once

#include "compiler/driver/feeds.h"

namespace q8c {

/// For each function, merges the saved statistics with those of its feeds, and saves the result if
/// asked to. It says so if there are none, or if the model needs none.
Result<std::vector<Statistics>> statisticsFor(const Module& model, std::span<const Feed> feeds,
                                              Job& job);

}  // namespace q8c
