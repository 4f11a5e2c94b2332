#pragma once

#include <string>
#include <vector>

namespace q8c {

/// "; did you mean 'a' or 'b'?" with the few candidates nearest to a word. Empty without any.
std::string suggestNames(std::string_view word, std::vector<std::string> candidates);

}  // namespace q8c
