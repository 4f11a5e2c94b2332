#include "support/method_names.h"

#include <algorithm>

#include "support/text.h"

namespace q8c {

Result<size_t> findMethod(std::span<const std::string> names, std::string_view name) {
  if (name.empty() && names.size() == 1) return 0;
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return found - names.begin();
  const std::string all = joinWithCommas({names.begin(), names.end()});
  return name.empty() ? makeError("there are several methods; choose one of {}", all)
                      : makeError("there is no method '{}'; there are {}", name, all);
}

}  // namespace q8c
