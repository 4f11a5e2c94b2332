#pragma once

#include <string>
#include <vector>

namespace q8c {

/// The items, separated by ", ".
std::string joinWithCommas(const std::vector<std::string>& items);

}  // namespace q8c
