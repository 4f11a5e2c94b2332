#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

using Index = llvm::StringMap<std::vector<Overload>>;

void addOverload(Index& index, const Overload& overload) {
  index[overload.schema.name].push_back(overload);
  if (!overload.schema.overload.empty()) index[overload.schema.fullName()].push_back(overload);
}

/// An in-place view, such as unsqueeze_(), changes no element, and later nodes read its result.
Overload inPlaceVariantOf(Overload overload) {
  overload.schema.name += '_';
  if (overload.schema.effect == Schema::Effect::Reads) {
    overload.schema.effect = Schema::Effect::Writes;
  }
  return overload;
}

Index buildIndex() {
  std::vector<Overload> overloads;
  for (const OpTable table : {copyOps(), elementwiseOps(), normalizationOps(), productOps(),
                              reductionOps(), sizeOps(), viewOps(), windowOps()}) {
    for (const OpEntry& entry : table) overloads.push_back({Schema::parse(entry.schema()), &entry});
  }
  Index index;
  for (const Overload& overload : overloads) {
    assert(index.count(overload.schema.fullName()) == 0);
    addOverload(index, overload);
  }
  for (const Overload& overload : overloads) {
    const Schema& schema = overload.schema;
    if (!schema.returnsOneTensor || schema.parameters[0].spelling.find("Tensor") != 0 ||
        schema.parameters[0].isList) {
      continue;
    }
    const Overload variant = inPlaceVariantOf(overload);
    if (index.count(variant.schema.fullName()) == 0) addOverload(index, variant);
  }
  return index;
}

}  // namespace

Result<Values> OpEntry::lower(const Args& args) const {
  if (lowerMany_) return lowerMany_(args);
  const Value value = lowerOne_(args);
  if (value.error()) return *value.error();
  return Values{value};
}

llvm::ArrayRef<Overload> findOverloads(std::string_view op) {
  static const Index index = buildIndex();
  const auto found = index.find(shortOpName(op));
  if (found == index.end()) return {};
  return found->second;
}

std::string_view shortOpName(std::string_view op) {
  constexpr std::string_view kPrefix = "torch.ops.";
  return op.starts_with(kPrefix) ? op.substr(kPrefix.size()) : op;
}

}  // namespace q8c::importer
