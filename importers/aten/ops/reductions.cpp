#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

/// No dims means all of them.
Value reduce(ReduceFn fn, const Args& args, const Ints& dims, bool keepDims) {
  const DType natural =
      fn == ReduceFn::Sum && !isFloat(args.self().dtype()) ? DType::Int64 : args.self().dtype();
  const Value x = cast(args.self(), args.dtype("dtype").value_or(natural));
  Ints axes = Q8C_TRY(axesOf(dims, x.rank()));
  if (axes.empty() || x.rank() == 0) axes = allAxes(x.rank());
  std::sort(axes.begin(), axes.end());
  const Value reduced = emit(ReduceOp{fn, axes}, {x});
  return keepDims ? reduced : squeeze(reduced, axes);
}

template <ReduceFn Fn>
Value lowerOverAll(const Args& args) {
  return reduce(Fn, args, {}, false);
}

template <ReduceFn Fn>
Value lowerOverDims(const Args& args) {
  return reduce(Fn, args, args.integers("dim"), args.flag("keepdim"));
}

constexpr OpEntry kOps[] = {
    {"mean(Tensor self, *, ScalarType? dtype=None) -> Tensor", lowerOverAll<ReduceFn::Mean>},
    {"mean.dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
     lowerOverDims<ReduceFn::Mean>},
    {"sum(Tensor self, *, ScalarType? dtype=None) -> Tensor", lowerOverAll<ReduceFn::Sum>},
    {"sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) "
     "-> Tensor",
     lowerOverDims<ReduceFn::Sum>},
};

}  // namespace

OpTable reductionOps() { return kOps; }

}  // namespace q8c::importer
