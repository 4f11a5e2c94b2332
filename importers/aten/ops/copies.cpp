#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

Value cat(Values parts, int64_t dim) {
  if (parts.empty()) return makeError("there must be at least one tensor");
  const DType dtype = resultType(parts);
  // PyTorch lets a vector without elements join tensors of any rank.
  const auto isBlank = [](const Value& part) { return part.shape() == Shape{0}; };
  if (!std::all_of(parts.begin(), parts.end(), isBlank)) std::erase_if(parts, isBlank);
  for (Value& part : parts) {
    part = cast(part, dtype);
    if (part.error()) return part;
  }
  const int64_t axis = Q8C_TRY(axisOf(dim, parts[0].rank()));
  return emit(ConcatOp{axis}, parts);
}

Value lowerCat(const Args& args) { return cat(args.values("tensors"), args.integer("dim")); }

Value lowerStack(const Args& args) {
  Values parts = args.values("tensors");
  for (Value& part : parts) {
    const int64_t axis = Q8C_TRY(axisOf(args.integer("dim"), part.rank() + 1));
    part = unsqueeze(part, axis);
  }
  return cat(parts, args.integer("dim"));
}

Value lowerClone(const Args& args) { return args.self(); }
Value lowerFill(const Args& args) { return fullLike(args.self(), args["value"]); }

constexpr OpEntry kOps[] = {
    {"cat(Tensor[] tensors, int dim=0) -> Tensor", lowerCat},
    {"concat(Tensor[] tensors, int dim=0) -> Tensor", lowerCat},
    {"stack(Tensor[] tensors, int dim=0) -> Tensor", lowerStack},
    {"clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor", lowerClone},
    {"lift_fresh_copy(Tensor self) -> Tensor", lowerClone},
    {"copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor",
     +[](const Args& args) { return fullLike(args.self(), args["src"]); }},
    {"fill.Scalar(Tensor self, Scalar value) -> Tensor", lowerFill},
    {"fill.Tensor(Tensor self, Tensor value) -> Tensor", lowerFill},
    {"zero(Tensor self) -> Tensor", +[](const Args& args) { return fullLike(args.self(), 0); }},
};

}  // namespace

OpTable copyOps() { return kOps; }

}  // namespace q8c::importer
