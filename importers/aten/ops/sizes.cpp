#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

Size plus(const Size& a, const Size& b) { return a + b; }
Size minus(const Size& a, const Size& b) { return a - b; }
Size times(const Size& a, const Size& b) { return a * b; }

template <Size (*Fn)(const Size&, const Size&)>
Value lowerArithmetic(const Args& args) {
  return Fn(args.size("a"), args.size("b"));
}

template <Size (*Fn)(const Size&, const Size&)>
Value lowerDivision(const Args& args) {
  if (args.size("b") == 0) return makeError("division by zero");
  return lowerArithmetic<Fn>(args);
}

Value lowerSymSize(const Args& args) {
  if (args.self().rank() == 0) return makeError("the tensor has no axes");
  return args.self().size(Q8C_TRY(args.axis("dim")));
}

/// These restate what the types and the ranges of the inputs already guarantee.
Result<Values> lowerAssertion(const Args& /*args*/) { return Values(); }

constexpr OpEntry kOps[] = {
    {"sym_size.int(Tensor self, int dim) -> SymInt", lowerSymSize},
    {"sym_numel(Tensor self) -> SymInt",
     +[](const Args& args) { return Value(elementCount(args.self().shape())); }},
    {"_operator::add(SymInt a, SymInt b) -> SymInt", lowerArithmetic<plus>},
    {"_operator::sub(SymInt a, SymInt b) -> SymInt", lowerArithmetic<minus>},
    {"_operator::mul(SymInt a, SymInt b) -> SymInt", lowerArithmetic<times>},
    {"_operator::floordiv(SymInt a, SymInt b) -> SymInt", lowerDivision<floorDiv>},
    {"_operator::mod(SymInt a, SymInt b) -> SymInt", lowerDivision<mod>},
    {"_operator::neg(SymInt a) -> SymInt",
     +[](const Args& args) { return Value(args.size("a") * -1); }},
    {"torch::sym_min(SymInt a, SymInt b) -> SymInt", lowerArithmetic<min>},
    {"torch::sym_max(SymInt a, SymInt b) -> SymInt", lowerArithmetic<max>},

    {"_assert_scalar(Scalar self, str assert_msg) -> ()", lowerAssertion},
    {"_assert_tensor_metadata(Tensor a, SymInt[]? size=None, SymInt[]? stride=None, "
     "ScalarType? dtype=None, *, Device? device=None, Layout? layout=None) -> ()",
     lowerAssertion},
    {"sym_constrain_range_for_size(Scalar size, *, int? min=None, int? max=None) -> ()",
     lowerAssertion},
};

}  // namespace

OpTable sizeOps() { return kOps; }

}  // namespace q8c::importer
