#pragma once

#include <string>
#include <string_view>

namespace q8c::fuzz {

/// A JSON graph of ATen calls whose arguments have their schemas' types and any values. Mutating
/// text would seldom get that far.
std::string atenCallsFrom(std::string_view bytes);

}  // namespace q8c::fuzz
