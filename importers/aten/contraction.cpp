#include "importers/aten/contraction.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "importers/aten/indices.h"
#include "support/type_checks.h"

namespace q8c::importer {
namespace {

/// Whether adding `term` to a product with these columns is adding a bias to each row.
bool isBias(const Value& term, const Size& columns) {
  return term.rank() > 0 && term.size(-1) == columns && elementCount(term.shape()) == columns;
}

/// Wraps around in the operands' dtype, as PyTorch does.
Value integerMatmul(const Value& a, const Value& b, const MatmulOp& op) {
  if (a.dtype() != b.dtype() || a.dtype() == DType::Bool) {
    return makeError("cannot multiply matrices of {} and {}", nameOf(a.dtype()), nameOf(b.dtype()));
  }
  if (byteWidth(a.dtype()) == 1) {
    return cast(emit(IntMatmulOp{op, true}, {cast(a, DType::Int8), cast(b, DType::Int8)}),
                a.dtype());
  }
  Q8C_TRY(expectSameSize(a.size(-1), b.size(op.transposeB ? -1 : -2), "the inner sizes"));
  const Value rows = unsqueeze(a, a.rank() - 1);
  const Value columns = op.transposeB ? b : transpose(b, b.rank() - 2, b.rank() - 1);
  const Value terms = mul(rows, unsqueeze(columns, b.rank() - 2));
  return squeeze(reduce(ReduceFn::Sum, terms, {terms.rank() - 1}), {terms.rank() - 1});
}

int64_t axisLabelled(const Labelled& x, int64_t label) {
  return llvm::find(x.labels, label) - x.labels.begin();
}

Shape sizesOf(const Labelled& x, const Ints& labels) {
  Shape sizes;
  for (const int64_t label : labels) sizes.push_back(x.value.size(axisLabelled(x, label)));
  return sizes;
}

Value arranged(const Labelled& x, const Ints& labels) {
  Ints order;
  for (const int64_t label : labels) order.push_back(axisLabelled(x, label));
  return llvm::is_sorted(order) ? x.value : permute(x.value, order);
}

template <class List>
List joined(List first, const List& second, const List& third) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

/// Takes the diagonal for a label that repeats, and drops axes of size 1, which broadcast.
void simplify(Labelled& x) {
  for (int64_t axis = std::ssize(x.labels) - 1; axis >= 0 && !x.value.error(); --axis) {
    const int64_t first = axisLabelled(x, x.labels[axis]);
    if (first != axis) {
      x.value = moveAxis(diagonal(x.value, 0, first, axis), x.value.rank() - 2, first);
    } else if (x.value.size(axis) == 1) {
      x.value = squeeze(x.value, {axis});
    } else {
      continue;
    }
    x.labels.erase(x.labels.begin() + axis);
  }
}

Value summable(const Value& x) { return isFloat(x.dtype()) ? x : cast(x, DType::Int64); }

void sumOutAllBut(Labelled& x, const Ints& needed) {
  Ints axes = allAxes(std::ssize(x.labels));
  std::erase_if(axes, [&](int64_t axis) { return llvm::is_contained(needed, x.labels[axis]); });
  if (axes.empty()) return;
  x.value = squeeze(reduce(ReduceFn::Sum, summable(x.value), axes), axes);
  std::erase_if(x.labels, [&](int64_t label) { return !llvm::is_contained(needed, label); });
}

Labelled multiply(Labelled a, Labelled b, const Ints& needed) {
  sumOutAllBut(a, joined(needed, b.labels, {}));
  sumOutAllBut(b, joined(needed, a.labels, {}));
  // Only a matmul's second operand is quantized per channel.
  if (a.value.node() && a.value.node()->constant()) std::swap(a, b);
  Ints batch;
  Ints rows;
  Ints inner;
  Ints columns = b.labels;
  for (const int64_t label : a.labels) {
    const bool isShared = std::erase(columns, label) > 0;
    (!isShared ? rows : llvm::is_contained(needed, label) ? batch : inner).push_back(label);
  }
  const auto matrices = [&](const Labelled& x, const Ints& free) {
    return reshape(arranged(x, joined(batch, free, inner)),
                   joined(sizesOf(x, batch), {elementCount(sizesOf(x, free))},
                          {elementCount(sizesOf(x, inner))}));
  };
  const Value left = matrices(a, rows);
  const Value right = matrices(b, columns);
  const Value product = inner.empty()
                            ? mul(left, regroup(right, std::ssize(batch), 2, {1, right.size(-2)}))
                            : matmul(left, right, {.transposeB = true});
  return {regroup(product, std::ssize(batch), 2, joined(sizesOf(a, rows), sizesOf(b, columns), {})),
          joined(batch, rows, columns)};
}

/// Letters label themselves. The axes under an ellipsis are -1, -2, ... from its end.
Result<Ints> parseSubscripts(llvm::StringRef text, int64_t ellipsisAxes) {
  Ints labels;
  const auto [before, after] = text.split("...");
  for (const char letter : before) labels.push_back(letter);
  for (int64_t i = text.contains("...") ? ellipsisAxes : 0; i > 0; --i) labels.push_back(-i);
  for (const char letter : after) labels.push_back(letter);
  if (llvm::all_of(before, llvm::isAlpha) && llvm::all_of(after, llvm::isAlpha)) return labels;
  return makeError("the subscripts '{}' must be letters and at most one '...'", text.str());
}

}  // namespace

Value matmul(const Value& a, const Value& b, const MatmulOp& op, const Value& term) {
  if (a.error() || b.error()) return a.error() ? a : b;
  if (a.rank() == 0 || b.rank() == 0) return makeError("both operands need at least one axis");
  const Value left = a.rank() == 1 ? unsqueeze(a, 0) : a;
  const Value right = b.rank() == 1 ? unsqueeze(b, op.transposeB ? 0 : 1) : b;
  const Size columns = right.size(op.transposeB ? -2 : -1);
  const bool fuses =
      isFloat(a.dtype()) && b.rank() > 1 && term.rank() <= a.rank() && isBias(term, columns);
  const Value product = isFloat(a.dtype())
                            ? emit(op, {left, right, fuses ? reshape(term, {columns}) : Value()})
                            : integerMatmul(left, right, op);

  Ints added;
  if (a.rank() == 1) added.push_back(product.rank() - 2);
  if (b.rank() == 1) added.push_back(product.rank() - 1);
  const Value result = squeeze(product, added);
  return fuses || term.isNone() ? result : add(result, term);
}

Value contract(std::vector<Labelled> factors, const Ints& result) {
  const bool sums = llvm::any_of(factors[0].labels,
                                 [&](int64_t label) { return !llvm::is_contained(result, label); });
  for (Labelled& factor : factors) simplify(factor);
  Labelled product = factors[0];
  for (size_t next = 1; next < factors.size(); ++next) {
    Ints needed = result;
    for (size_t later = next + 1; later < factors.size(); ++later)
      needed = joined(needed, factors[later].labels, {});
    product = multiply(product, factors[next], needed);
  }
  if (factors.size() == 1 && sums) product.value = summable(product.value);
  sumOutAllBut(product, result);
  Ints kept = result;
  std::erase_if(kept, [&](int64_t label) { return !llvm::is_contained(product.labels, label); });
  const Value value = reshape(arranged(product, kept), sizesOf(product, result));
  return factors.size() == 1 && !sums ? value : value.copy();
}

Value einsum(std::string_view equation, const Values& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const auto [inputs, output] = llvm::StringRef(text).split("->");
  llvm::SmallVector<llvm::StringRef> terms;
  inputs.split(terms, ',');
  if (terms.size() != operands.size()) {
    return makeError("the equation has {} operands, but there are {}", terms.size(),
                     operands.size());
  }
  std::vector<Labelled> factors;
  std::map<int64_t, int> occurrences;
  int64_t mostUnnamed = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int64_t unnamed = operands[i].rank() - llvm::count_if(terms[i], llvm::isAlpha);
    const Ints labels = Q8C_TRY(parseSubscripts(terms[i], unnamed));
    if (std::ssize(labels) != operands[i].rank()) {
      return makeError("the subscripts '{}' do not fit {}", terms[i].str(),
                       toString(operands[i].shape()));
    }
    mostUnnamed = std::max(mostUnnamed, unnamed);
    for (const int64_t label : labels) ++occurrences[label];
    factors.push_back({operands[i], labels});
  }
  Ints result = Q8C_TRY(parseSubscripts(output, mostUnnamed));
  for (const int64_t label : result) {
    if (occurrences.contains(label) && llvm::count(result, label) == 1) continue;
    return makeError("each subscript of the result must occur once there, and in an operand");
  }
  if (inputs.size() == text.size()) {
    for (const auto& [label, count] : occurrences) {
      if (label < 0 || count == 1) result.push_back(label);
    }
  }
  return contract(std::move(factors), result);
}

}  // namespace q8c::importer
