#include <llvm/ADT/STLExtras.h>

#include "importers/aten/indices.h"
#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

/// Combines `values` into self by a reduction that PyTorch names.
Value scatterBy(std::string_view name, const Args& args, const Value& positions,
                const Value& values) {
  ScatterFn fn = ScatterFn::Add;
  if (name == "prod" || name == "multiply") {
    fn = ScatterFn::Mul;
  } else if (name == "amax" || name == "amin") {
    fn = name == "amax" ? ScatterFn::Max : ScatterFn::Min;
  } else if (name != "sum" && name != "add" && name != "mean") {
    return makeError("there is no reduction '{}'", name);
  }
  const bool includesSelf = !args.takes("include_self") || args.flag("include_self");
  Value base = args.self();
  if (!includesSelf) {
    const Value neutral = fn == ScatterFn::Add ? 0 : fn == ScatterFn::Mul ? 1 : values;
    base = scatter(ScatterFn::Replace, base, positions, neutral);
  }
  Value result = scatter(fn, base, positions, values);
  if (name != "mean") return result;
  const Value counts = scatter(ScatterFn::Add, fullLike(base, includesSelf ? 1 : 0), positions, 1);
  return binary(isFloat(base.dtype()) ? BinaryFn::Div : BinaryFn::FloorDiv, result,
                maximum(counts, 1));
}

template <ScatterFn Fn>
Value scatterAsAsked(const Args& args, const Value& positions, const Value& values) {
  if (args.takes("reduce")) return scatterBy(args.text("reduce"), args, positions, values);
  return scatter(Fn, args.self(), positions, values);
}

template <ScatterFn Fn>
Value lowerScatter(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  if (elementCount(args["index"].shape()) == 0) return args.self();
  const Value indices = withAxis(args["index"]);
  // The source may be larger than the index.
  Value values = args.at(3);
  for (int64_t i = 0; i < values.rank(); ++i) {
    if (values.size(i) != indices.size(i)) values = slice(values, i, 0, indices.size(i));
  }
  return scatterAsAsked<Fn>(args, positionsAlong(withAxis(args.self()), axis, indices), values);
}

/// index_add() and its kin, which write whole entries of an axis.
template <ScatterFn Fn, bool Wraps = false>
Value lowerWriteEntries(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Value x = withAxis(args.self());
  const Value indices = checkedIndices(flatten(args["index"]), x.size(axis), Wraps);
  const Value values = args.takes("alpha") ? scaled(args.at(3), args["alpha"]) : args.at(3);
  return scatterAsAsked<Fn>(args, gather(positionsOf(x), axis, indices), values);
}

/// For each element of a mask, how many true ones precede it; 0 for a false one.
Value ranksIn(const Value& mask, const Size& available) {
  const Value flat = flatten(mask);
  const Value ranks = sub(emit(ScanOp{ReduceFn::Sum, 0}, {cast(flat, DType::Int64)}), 1);
  return reshape(checkedIndices(where(flat, ranks, 0), available, false), mask.shape());
}

Value lowerMaskedScatter(const Args& args) {
  const Shape shape = Q8C_TRY(broadcastShapes(args.self().shape(), args["mask"].shape()));
  const Value mask = expand(args["mask"], shape);
  // The padding gives the false elements something to read if the source is empty.
  const Size count = elementCount(args["source"].shape());
  const Value source = padAxis(flatten(args["source"]), 0, 0, max(1 - count, 0), 0);
  return where(mask, gather(source, 0, ranksIn(mask, source.size(0))), args.self());
}

/// x[:, mask] = values, with the mask on the axes from `first` on.
Value putMasked(const Value& x, int64_t first, const Value& mask, const Value& values,
                bool accumulates) {
  const int64_t trailing = x.rank() - first - mask.rank();
  if (trailing < 0) return makeError("the mask has more axes than the tensor");
  Value spread = cast(values, x.dtype());
  if (const int64_t axis = values.rank() - trailing - 1; axis >= 0) {
    spread = values.size(axis) == 1 ? regroup(spread, axis, 1, Shape(mask.rank(), 1))
                                    : gather(spread, axis, ranksIn(mask, values.size(axis)));
  }
  if (accumulates) spread = add(x, spread);
  return where(withAxesAfter(mask, trailing), spread, x);
}

Value lowerIndexPut(const Args& args) {
  const Values& indices = args.values("indices");
  const bool accumulates = args.flag("accumulate");
  Value values = args["values"];
  const auto isGiven = [](const Value& index) { return !index.isNone(); };
  const auto first = llvm::find_if(indices, isGiven);
  if (llvm::count_if(indices, isGiven) == 1 && first->dtype() <= DType::Uint8 &&
      !elementCount(values.shape()).dependsOnData()) {
    return putMasked(args.self(), first - indices.begin(), cast(*first, DType::Bool), values,
                     accumulates);
  }
  const Value positions = indexed(positionsOf(args.self()), indices);
  while (values.rank() > positions.rank() && values.size(0) == 1) values = squeeze(values, {0});
  return scatter(accumulates ? ScatterFn::Add : ScatterFn::Replace, args.self(), positions, values);
}

Value replaceSlice(const Value& x, const SliceOp& part, const Value& values) {
  if (values.error()) return values;
  if (part.step != 1) return scatter(ScatterFn::Replace, x, emit(part, {positionsOf(x)}), values);
  const Size end = part.start + part.count;
  const Value middle = fullLike(emit(part, {x}), values);
  return concat({slice(x, part.axis, 0, part.start), middle,
                 slice(x, part.axis, end, x.size(part.axis) - end)},
                part.axis);
}

Value lowerSliceScatter(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const SliceOp part =
      Q8C_TRY(sliceOf(args.self(), axis, args["start"], args["end"], args.integer("step")));
  return replaceSlice(args.self(), part, args["src"]);
}

Value lowerSelectScatter(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const SliceOp part{axis, wrapIndex(args.size("index"), args.self().size(axis)), 1};
  return replaceSlice(args.self(), part, unsqueeze(args["src"], axis));
}

Value replaceDiagonal(const Args& args, const Value& x, const Value& values) {
  const Value positions =
      diagonal(positionsOf(x), args.integer("offset"), args.integer("dim1"), args.integer("dim2"));
  return scatter(ScatterFn::Replace, x, positions, values);
}

Value lowerDiagEmbed(const Args& args) {
  const Value& x = args.self();
  if (x.rank() == 0) return makeError("the tensor has no axes");
  const Size offset = args.size("offset");
  Ints axes = Q8C_TRY(axesOf({args.integer("dim1"), args.integer("dim2")}, x.rank() + 1));
  llvm::sort(axes);
  Shape shape = x.shape();
  shape.pop_back();
  for (const int64_t axis : axes)
    shape.insert(shape.begin() + axis, x.size(-1) + max(offset, offset * -1));
  return replaceDiagonal(args, full(args.builder(), shape, 0, x.dtype()), x);
}

constexpr OpEntry kScatterOps[] = {
    {"scatter.src(Tensor self, int dim, Tensor index, Tensor src) -> Tensor",
     lowerScatter<ScatterFn::Replace>},
    {"scatter.value(Tensor self, int dim, Tensor index, Scalar value) -> Tensor",
     lowerScatter<ScatterFn::Replace>},
    {"scatter.reduce(Tensor self, int dim, Tensor index, Tensor src, *, str reduce) -> Tensor",
     lowerScatter<ScatterFn::Replace>},
    {"scatter.value_reduce(Tensor self, int dim, Tensor index, Scalar value, *, str reduce) -> "
     "Tensor",
     lowerScatter<ScatterFn::Replace>},
    {"scatter_reduce.two(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool "
     "include_self=True) -> Tensor",
     lowerScatter<ScatterFn::Replace>},
    {"scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor",
     lowerScatter<ScatterFn::Add>},
    {"index_copy(Tensor self, int dim, Tensor index, Tensor source) -> Tensor",
     lowerWriteEntries<ScatterFn::Replace>},
    {"index_reduce(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, bool "
     "include_self=True) -> Tensor",
     lowerWriteEntries<ScatterFn::Replace>},
    {"index_fill.int_Scalar(Tensor self, int dim, Tensor index, Scalar value) -> Tensor",
     lowerWriteEntries<ScatterFn::Replace, true>},
    {"index_fill.int_Tensor(Tensor self, int dim, Tensor index, Tensor value) -> Tensor",
     lowerWriteEntries<ScatterFn::Replace, true>},
    {"index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor",
     lowerWriteEntries<ScatterFn::Add>},
    {"index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor",
     lowerIndexPut},
    {"masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor", lowerMaskedScatter},
    {"slice_scatter(Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? end=None, int "
     "step=1) -> Tensor",
     lowerSliceScatter},
    {"select_scatter(Tensor self, Tensor src, int dim, SymInt index) -> Tensor",
     lowerSelectScatter},
    {"diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1) -> Tensor",
     +[](const Args& args) { return replaceDiagonal(args, args.self(), args["src"]); }},
    {"diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor", lowerDiagEmbed},
};

}  // namespace

OpTable scatterOps() { return kScatterOps; }

}  // namespace q8c::importer
