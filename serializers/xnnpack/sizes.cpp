#include "serializers/xnnpack/sizes.h"

#include <algorithm>

namespace q8c::xnnpack {
namespace {

/// A size's range takes each mention of a symbol by itself, which can be far too wide. So this
/// halves the symbols' ranges where it is widest, until the bound is a value that the size takes.
int64_t searchLargest(const Size& size, const std::vector<Symbol>& symbols) {
  constexpr int kMostSplits = 400;
  const std::string text = size.str();
  std::multimap<int64_t, std::vector<Symbol>, std::greater<>> boxes;
  const auto add = [&](std::vector<Symbol> box) {
    for (Symbol& symbol : box) symbol.example = symbol.max;
    // A size carries the ranges of its symbols, so it is read again with the new ones.
    const Result<Size> within = Size::parse(text, box);
    boxes.emplace(within.ok() ? within->range().max : size.range().max, std::move(box));
  };
  const auto widthOf = [&](const Symbol& symbol) {
    return text.find(symbol.name) == std::string::npos ? 0 : symbol.max - symbol.min;
  };
  add(symbols);
  for (int split = 0; split < kMostSplits; ++split) {
    std::vector<Symbol> box = boxes.begin()->second;
    Symbol& widest = *std::ranges::max_element(box, {}, widthOf);
    if (widthOf(widest) == 0) break;
    boxes.erase(boxes.begin());
    const Symbol whole = widest;
    widest.min = whole.min + (whole.max - whole.min) / 2 + 1;
    add(box);
    widest.max = std::exchange(widest.min, whole.min) - 1;
    add(box);
  }
  return std::max<int64_t>(boxes.begin()->first, 0);
}

}  // namespace

int64_t SizeBounds::largest(const Size& size) {
  if (size.isConstant()) return size.value();
  const auto [entry, isNew] = known_.try_emplace(size.str());
  if (isNew) entry->second = searchLargest(size, symbols_);
  return entry->second;
}

}  // namespace q8c::xnnpack
