#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace q8c {

/// The items, separated by ", ".
std::string joinWithCommas(const std::vector<std::string>& items);

/// All of the text, in any locale. It reads back what fmt prints.
std::optional<double> parseDouble(std::string_view text);

}  // namespace q8c
