#pragma once

#include "importers/source_graph.h"

namespace q8c::importer {

struct Parameter {
  /// Int must be known at export, while SymInt may depend on the sizes of the inputs. Text is a
  /// string, or the name of a device, layout or memory format.
  enum class Type : uint8_t { Tensor, Scalar, SymInt, Int, Float, Bool, ScalarType, Text };

  std::string name;
  /// As the schema spells it, as in "int[2]".
  std::string spelling;
  Type type = Type::Tensor;
  bool isList = false;
  /// For `int[2]`, the number of entries that a single integer stands for; otherwise 0.
  size_t length = 0;
  bool takesNone = false;
  bool itemsTakeNone = false;
  bool keywordOnly = false;
  std::optional<Argument> defaultValue;
};

/// An operator's signature.
struct Schema {
  /// What the op does with the memory of its first argument.
  enum class Effect : uint8_t { Reads, Views, Writes };

  /// Reads PyTorch's notation, as in "add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) ->
  /// Tensor". The namespace defaults to "aten::". Schemas are part of the code, so errors assert.
  static Schema parse(std::string_view text);

  /// As in "aten.add".
  std::string name;
  /// As in "Tensor" or "default". Python's own functions have none.
  std::string overload;
  std::vector<Parameter> parameters;
  Effect effect = Effect::Reads;
  /// The position of a list of tensors, if each result may be a view of its entry there.
  std::optional<size_t> viewedList;
  bool returnsOneTensor = false;
  bool returnsNumber = false;

  /// As in "aten.add.Tensor".
  [[nodiscard]] std::string fullName() const {
    return overload.empty() ? name : name + "." + overload;
  }
  /// The position of the parameter that a keyword names.
  [[nodiscard]] std::optional<size_t> find(std::string_view keyword) const;
};

}  // namespace q8c::importer
