#include "importers/aten/table.h"
#include "runtime/ops/checks.h"

namespace q8c::importer {
namespace {

/// Whether adding `term` to a product with these columns is adding a bias to each row.
bool isBias(const Value& term, const Size& columns) {
  return term.rank() > 0 && term.size(-1) == columns && elementCount(term.shape()) == columns;
}

/// torch.matmul() plus `term`, which may be None. A vector takes part as a matrix.
Value matmul(const Value& a, const Value& b, const MatmulOp& op, const Value& term) {
  if (a.rank() == 0 || b.rank() == 0) return makeError("both operands need at least one axis");
  const Value left = a.rank() == 1 ? unsqueeze(a, 0) : a;
  const Value right = b.rank() == 1 ? unsqueeze(b, op.transposeB ? 0 : 1) : b;
  const Size columns = right.size(op.transposeB ? -2 : -1);
  const bool fuses = b.rank() > 1 && term.rank() <= a.rank() && isBias(term, columns);
  const Value product = emit(op, {left, right, fuses ? reshape(term, {columns}) : Value()});

  Ints added;
  if (a.rank() == 1) added.push_back(product.rank() - 2);
  if (b.rank() == 1) added.push_back(product.rank() - 1);
  const Value result = squeeze(product, added);
  return fuses || term.isNone() ? result : add(result, term);
}

/// The product of two operands that must have these ranks.
Value rankedProduct(const Value& a, int rankOfA, const Value& b, int rankOfB,
                    const Value& term = {}) {
  Q8C_TRY(expectRank({a.dtype(), a.shape()}, rankOfA));
  Q8C_TRY(expectRank({b.dtype(), b.shape()}, rankOfB));
  if (rankOfA == 3) Q8C_TRY(expectSameSize(a.size(0), b.size(0), "the batch sizes"));
  return matmul(a, b, {}, term);
}

/// beta * self + alpha * (a @ b)
Value addProduct(const Args& args, const Value& a, const Value& b, int rank) {
  // With a beta of 0, not even a NaN in self counts.
  const Value term = args["beta"].literal() == 0 ? Value() : scaled(args.self(), args["beta"]);
  if (args["alpha"].literal() == 1) return rankedProduct(a, rank, b, rank, term);
  const Value product = scaled(rankedProduct(a, rank, b, rank), args["alpha"]);
  return term.isNone() ? product : add(product, term);
}

Value lowerLinear(const Args& args) {
  if (args["weight"].rank() > 2) return makeError("the weight must have 1 or 2 axes");
  return matmul(args.self(), args["weight"], {.transposeB = true}, args["bias"]);
}

constexpr OpEntry kOps[] = {
    {"matmul(Tensor self, Tensor other) -> Tensor",
     +[](const Args& args) { return matmul(args.self(), args["other"], {}, {}); }},
    {"mm(Tensor self, Tensor mat2) -> Tensor",
     +[](const Args& args) { return rankedProduct(args.self(), 2, args["mat2"], 2); }},
    {"bmm(Tensor self, Tensor mat2) -> Tensor",
     +[](const Args& args) { return rankedProduct(args.self(), 3, args["mat2"], 3); }},
    {"mv(Tensor self, Tensor vec) -> Tensor",
     +[](const Args& args) { return rankedProduct(args.self(), 2, args["vec"], 1); }},
    {"dot(Tensor self, Tensor tensor) -> Tensor",
     +[](const Args& args) { return rankedProduct(args.self(), 1, args["tensor"], 1); }},
    {"addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
     +[](const Args& args) { return addProduct(args, args["mat1"], args["mat2"], 2); }},
    {"baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) "
     "-> Tensor",
     +[](const Args& args) { return addProduct(args, args["batch1"], args["batch2"], 3); }},
    {"linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", lowerLinear},
};

}  // namespace

OpTable productOps() { return kOps; }

}  // namespace q8c::importer
