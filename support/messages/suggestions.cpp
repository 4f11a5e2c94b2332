#include "support/messages/suggestions.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

namespace q8c {

std::string suggestNames(std::string_view word, std::vector<std::string> candidates) {
  constexpr size_t kMostNames = 3;
  const std::string wanted = llvm::StringRef(word).lower();
  std::vector<std::pair<unsigned, std::string>> ranked;
  for (std::string& candidate : candidates) {
    const std::string lower = llvm::StringRef(candidate).lower();
    // Leaving out a path's start is as likely as a slip of one letter.
    const unsigned distance =
        lower.ends_with(wanted) ? 1 : llvm::StringRef(lower).edit_distance(wanted);
    if (!candidate.empty()) ranked.emplace_back(distance, std::move(candidate));
  }
  llvm::sort(ranked);
  ranked.erase(std::unique(ranked.begin(), ranked.end()), ranked.end());
  std::string names;
  for (size_t i = 0; i < ranked.size() && i < kMostNames &&
                     ranked[i].first <= ranked[0].first + ranked[0].first / 4;
       ++i)
    names += (i == 0 ? "'" : " or '") + ranked[i].second + "'";
  return names.empty() ? "" : "; did you mean " + names + "?";
}

}  // namespace q8c
