#include "importers/aten/table.h"

#include <llvm/ADT/STLExtras.h>

#include "importers/aten/complex.h"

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

constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"abs", "absolute"},
    {"acos", "arccos"},
    {"acosh", "arccosh"},
    {"asin", "arcsin"},
    {"asinh", "arcsinh"},
    {"atan", "arctan"},
    {"atan2", "arctan2"},
    {"atanh", "arctanh"},
    {"cat", "concat"},
    {"cat", "concatenate"},
    {"clamp", "clip"},
    {"div", "divide"},
    {"erf", "special_erf"},
    {"erfc", "special_erfc"},
    {"ge", "greater_equal"},
    {"gt", "greater"},
    {"index", "_unsafe_index"},
    {"index_put", "_unsafe_index_put"},
    {"le", "less_equal"},
    {"lt", "less"},
    {"matmul", "linalg_matmul"},
    {"movedim", "moveaxis"},
    {"mul", "multiply"},
    {"ne", "not_equal"},
    {"neg", "negative"},
    {"outer", "ger"},
    {"sigmoid", "special_expit"},
    {"sign", "sgn"},
    {"split.Tensor", "unsafe_split"},
    {"split_with_sizes", "unsafe_split_with_sizes"},
    {"chunk", "unsafe_chunk"},
    {"sub", "subtract"},
    {"trunc", "fix"}};

constexpr std::pair<std::string_view, OpTable (*)()> kTables[] = {
    {"Activations", activationOps},
    {"Arithmetic", arithmeticOps},
    {"Attention", attentionOps},
    {"Complex numbers", complexOps},
    {"Convolutions", convolutionOps},
    {"Copies", copyOps},
    {"Creation", creationOps},
    {"Detection", detectionOps},
    {"Distances", distanceOps},
    {"Functions", functionOps},
    {"Gathers", gatherOps},
    {"Logic", logicOps},
    {"Normalization", normalizationOps},
    {"Ordering", orderingOps},
    {"Padding", paddingOps},
    {"Pooling", poolingOps},
    {"Products", productOps},
    {"Quantization", quantizedOps},
    {"Quantization by torchao", affineOps},
    {"Recurrent layers", recurrentOps},
    {"Reductions", reductionOps},
    {"Resampling", resamplingOps},
    {"Scatters", scatterOps},
    {"Selections by value", selectionOps},
    {"Sizes and numbers", sizeOps},
    {"Spectra", spectrumOps},
    {"Views", viewOps}};

std::vector<Overload> readTable(OpTable table) {
  std::vector<Overload> overloads;
  for (const OpEntry& entry : table) {
    Overload overload{Schema::parse(entry.schema()), &entry};
    overloads.push_back(overload);
    const std::array names{overload.schema.name, overload.schema.fullName()};
    for (const auto& [original, synonym] : kSynonyms) {
      if (!llvm::is_contained(names, fmt::format("aten.{}", original))) continue;
      overload.schema.name = fmt::format("aten.{}", synonym);
      overloads.push_back(overload);
    }
  }
  return overloads;
}

Overload copyingVariantOf(Overload overload) {
  overload.schema.name += "_copy";
  overload.schema.effect = Schema::Effect::Reads;
  return overload;
}

Index buildIndex() {
  std::vector<Overload> overloads;
  for (const auto& [topic, table] : kTables) llvm::append_range(overloads, readTable(table()));
  Index index;
  for (const Overload& overload : overloads) {
    assert(index.count(overload.schema.fullName()) == 0);
    addOverload(index, overload);
  }
  for (const Overload& overload : overloads) {
    const Schema& schema = overload.schema;
    if (schema.effect == Schema::Effect::Views) addOverload(index, copyingVariantOf(overload));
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
  if (!takesComplex_ && args.involvesComplex()) {
    OpEntry ofParts = *this;
    ofParts.takesComplex_ = true;
    return lowerComplex(args, [&](const Args& parts) { return ofParts.lower(parts); });
  }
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

std::vector<OpGroup> listedOverloads() {
  std::vector<OpGroup> groups;
  for (const auto& [topic, table] : kTables) {
    std::vector<std::string> names;
    for (const Overload& overload : readTable(table())) {
      names.push_back(overload.schema.fullName());
    }
    llvm::sort(names);
    groups.push_back({topic, std::move(names)});
  }
  return groups;
}

std::string_view shortOpName(std::string_view op) {
  constexpr std::string_view kPrefix = "torch.ops.";
  return op.starts_with(kPrefix) ? op.substr(kPrefix.size()) : op;
}

}  // namespace q8c::importer
