#pragma once

#include "importers/aten/arguments.h"
#include "importers/aten/expressions.h"

namespace q8c::importer {

/// One overload of an op: all that it takes to support it.
///
/// The schema is PyTorch's, but says `int` for a SymInt that the lowering needs to know, and
/// `Scalar` for one that it can take as a tensor, should it come of item(). A first
/// parameter of type `Tensor(a)` makes the results views of it, unless they are a Value::copy().
/// Likewise, a list of type `Tensor(a)[]` makes each result a view of its entry in that list.
/// The lowering of a view must take any dtype, since it also finds the elements that a write
/// changes. The in-place variant of an op, such as `relu_`, and the copying variant of a view,
/// such as `view_copy`, need no entry.
class OpEntry {
 public:
  constexpr OpEntry(std::string_view schema, Value (*lower)(const Args&))
      : schema_(schema), lowerOne_(lower) {}
  /// A result that is a failure matters only if something reads it.
  constexpr OpEntry(std::string_view schema, Result<Values> (*lower)(const Args&))
      : schema_(schema), lowerMany_(lower) {}

  /// An op that checks its first argument, and so matters though it has no result.
  static constexpr OpEntry assertion(std::string_view schema,
                                     Result<Values> (*lower)(const Args&)) {
    OpEntry entry(schema, lower);
    entry.isAssertion_ = true;
    return entry;
  }

  /// An op whose lowering handles complex arguments itself.
  static constexpr OpEntry ofComplex(std::string_view schema, Value (*lower)(const Args&)) {
    OpEntry entry(schema, lower);
    entry.takesComplex_ = true;
    return entry;
  }

  [[nodiscard]] bool isAssertion() const { return isAssertion_; }
  [[nodiscard]] std::string_view schema() const { return schema_; }
  [[nodiscard]] Result<Values> lower(const Args& args) const;

 private:
  std::string_view schema_;
  Value (*lowerOne_)(const Args&) = nullptr;
  Result<Values> (*lowerMany_)(const Args&) = nullptr;
  bool isAssertion_ = false;
  bool takesComplex_ = false;
};

template <UnaryFn Fn>
Value lowerUnary(const Args& args) {
  return unary(Fn, args.self());
}

inline Error trainingMode() {
  return makeError("the model was exported in training mode; call model.eval() before exporting");
}

using OpTable = llvm::ArrayRef<OpEntry>;

// Each is defined in the file of its name in ops/.
OpTable activationOps();
OpTable affineOps();
OpTable arithmeticOps();
OpTable attentionOps();
OpTable complexOps();
OpTable convolutionOps();
OpTable copyOps();
OpTable creationOps();
OpTable detectionOps();
OpTable distanceOps();
OpTable functionOps();
OpTable gatherOps();
OpTable logicOps();
OpTable normalizationOps();
OpTable orderingOps();
OpTable paddingOps();
OpTable poolingOps();
OpTable productOps();
OpTable quantizedOps();
OpTable recurrentOps();
OpTable reductionOps();
OpTable resamplingOps();
OpTable scatterOps();
OpTable selectionOps();
OpTable sizeOps();
OpTable spectrumOps();
OpTable viewOps();

struct Overload {
  Schema schema;
  const OpEntry* entry;
};

/// The overload that a name such as "aten.add.Tensor" means, or for "aten.add" all of them.
/// Empty for an op that is not supported.
llvm::ArrayRef<Overload> findOverloads(std::string_view op);

struct OpGroup {
  std::string_view topic;
  /// Full names, sorted.
  std::vector<std::string> overloads;
};

/// The overloads that have an entry or are another name for one, table by table.
std::vector<OpGroup> listedOverloads();

/// The op's name without "torch.ops.".
std::string_view shortOpName(std::string_view op);

}  // namespace q8c::importer
