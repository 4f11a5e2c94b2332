#include "support/text.h"

namespace q8c {

std::string joinWithCommas(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != items.data()) text += ", ";
    text += item;
  }
  return text;
}

}  // namespace q8c
