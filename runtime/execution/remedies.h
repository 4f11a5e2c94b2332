#pragma once

#include <string_view>

namespace q8c {

/// Ends the refusal of an input far outside its range. A front end puts its own option there.
inline constexpr std::string_view kAllowClipping = "allow clipping when you load the program";

}  // namespace q8c
