#pragma once

#include <string_view>

namespace q8c {

/// page.html with its style and scripts in place, before and after the data. The build makes them.
extern const std::string_view kPageStart;
extern const std::string_view kPageEnd;

}  // namespace q8c
