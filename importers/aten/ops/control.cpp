#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

// The parts of torch.cond(). Both branches run, and the predicate chooses between their results.

/// Whether each branch is taken.
Result<Values> lowerPredicate(const Args& args) {
  const Value holds = reshape(cast(args["pred"], DType::Bool), {});
  Values taken{holds, unary(UnaryFn::Not, holds)};
  for (Value& branch : taken) branch = args.has("outer") ? both(branch, args["outer"]) : branch;
  return taken;
}

/// Zeros keep the branch that is not taken from widening the ranges that calibration sees. It
/// counts as a view, since the branch may write to it.
Value lowerOperand(const Args& args) {
  const Value& x = args.self();
  if (!isFloat(x.dtype()) || !x.node() || x.node()->constant()) return x;
  return where(args["taken"], x, 0).withLayout(x.layout());
}

Value lowerResult(const Args& args) {
  const Value& a = args["if_true"];
  const Value& b = args["if_false"];
  if (a.shape() == b.shape() && a.dtype() == b.dtype()) return where(args["taken"], a, b);
  return makeError("the branches give {} and {}; make them agree", toString(a.shape()),
                   toString(b.shape()));
}

constexpr OpEntry kControlOps[] = {
    {"higher_order::cond(Tensor pred, Tensor? outer) -> (Tensor, Tensor)", lowerPredicate},
    {"higher_order::cond_operand(Tensor(a) self, Tensor taken) -> Tensor(a)", lowerOperand},
    {"higher_order::cond_result(Tensor taken, Tensor if_true, Tensor if_false) -> Tensor",
     lowerResult},
};

}  // namespace

OpTable controlOps() { return kControlOps; }

}  // namespace q8c::importer
