#include <llvm/ADT/STLExtras.h>

#include "importers/aten/indices.h"
#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

/// Replaces a -1 by the size that gives the shape `elements` in all.
Result<Shape> resolveShape(Shape shape, const Size& elements) {
  const auto unknown = std::find(shape.begin(), shape.end(), Size(-1));
  if (unknown == shape.end()) return shape;
  const std::string wanted = toString(shape);
  *unknown = 1;
  const Size known = elementCount(shape);
  if (known.example() <= 0 || provablyDiffer(mod(elements, known), 0)) {
    return makeError("{} elements do not fill the shape {}", elements.str(), wanted);
  }
  *unknown = floorDiv(elements, known);
  return shape;
}

Value reshapeTo(const Value& x, const Shape& wanted) {
  const Shape shape = Q8C_TRY(resolveShape(wanted, elementCount(x.shape())));
  return reshape(x, shape);
}

/// Replaces the axes from `first` to `last`, both included.
Value replaceAxes(const Value& self, int64_t first, int64_t last, const Shape& wanted) {
  if (first > last) return makeError("start_dim cannot come after end_dim");
  const Value x = withAxis(self);
  const Shape old = x.shape();
  const int64_t count = last - first + 1;
  return regroup(x, first, count,
                 Q8C_TRY(resolveShape(wanted, elementCount(std::span(old).subspan(first, count)))));
}

Value lowerFlatten(const Args& args) {
  const int64_t first = Q8C_TRY(args.axis("start_dim"));
  const int64_t last = Q8C_TRY(args.axis("end_dim"));
  return replaceAxes(args.self(), first, last, {-1});
}

Value lowerUnflatten(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  return replaceAxes(args.self(), axis, axis, args.sizes("sizes"));
}

/// A dynamic size stays even if it is 1 in some call, as in the exported graph.
Value squeezeDims(const Value& x, const Ints& dims) {
  Ints axes = Q8C_TRY(axesOf(dims, x.rank()));
  std::erase_if(axes, [&](int64_t axis) { return x.size(axis) != 1; });
  return squeeze(x, axes);
}

Value lowerUnsqueeze(const Args& args) {
  return unsqueeze(args.self(), Q8C_TRY(axisOf(args.integer("dim"), args.self().rank() + 1)));
}

Value lowerExpand(const Args& args) {
  Shape shape = args.sizes("size");
  const int64_t rank = std::ssize(shape);
  for (int64_t axis = std::max<int64_t>(rank - args.self().rank(), 0); axis < rank; ++axis) {
    if (shape[axis] == -1) shape[axis] = args.self().size(axis - rank);
  }
  return expand(args.self(), shape);
}

Value lowerPermute(const Args& args) {
  Ints order = Q8C_TRY(axesOf(args.integers("dims"), args.self().rank()));
  return permute(args.self(), std::move(order));
}

Value swapDims(const Value& x, int64_t dim0, int64_t dim1) {
  const int64_t first = Q8C_TRY(axisOf(dim0, x.rank()));
  return transpose(x, first, Q8C_TRY(axisOf(dim1, x.rank())));
}

Value lowerSwap(const Args& args) {
  return swapDims(args.self(), args.at(1).integer()->value(), args.at(2).integer()->value());
}

Value lowerMoveDims(const Args& args) {
  const int64_t rank = args.self().rank();
  const Ints from = Q8C_TRY(axesOf(args.integers("source"), rank));
  const Ints to = Q8C_TRY(axesOf(args.integers("destination"), rank));
  if (from.size() != to.size()) return makeError("each source needs a destination");
  Ints order = allAxes(rank);
  std::erase_if(order, [&](int64_t axis) { return llvm::is_contained(from, axis); });
  for (int64_t place = 0; place < rank; ++place) {
    const auto moved = llvm::find(to, place);
    if (moved != to.end()) order.insert(order.begin() + place, from[moved - to.begin()]);
  }
  return permute(args.self(), order);
}

Value lowerT(const Args& args) {
  if (args.self().rank() > 2) return makeError("expected at most 2 axes; use transpose()");
  return swapDims(args.self(), 0, -1);
}

Value lowerNumpyT(const Args& args) {
  const Ints axes = allAxes(args.self().rank());
  return permute(args.self(), {axes.rbegin(), axes.rend()});
}

/// One that comes of item(), counted from 0.
Result<Value> computedIndex(const Args& args, const Value& index, const Size& size) {
  if (index.dtype() != DType::Int64) return makeError("a position must be an integer");
  return checkedIndices(args.builder().convert(index, DType::Int64), size, true);
}

Value lowerSelect(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Value& index = args["index"];
  if (index.integer()) return select(args.self(), axis, *index.integer());
  return gather(args.self(), axis, Q8C_TRY(computedIndex(args, index, args.self().size(axis))));
}

Value lowerSlice(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  return emit(Q8C_TRY(sliceOf(args.self(), axis, args["start"], args["end"], args.integer("step"))),
              {args.self()});
}

Value lowerNarrow(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Size size = args.self().size(axis);
  const Value& start = args["start"];
  if (start.integer())
    return slice(args.self(), axis, wrapIndex(*start.integer(), size), args.size("length"));
  const Value first = Q8C_TRY(computedIndex(args, start, size));
  const Value entries = add(iota(args.builder(), args.size("length")), first);
  return gather(args.self(), axis, checkedIndices(entries, size, false));
}

/// The number of pieces is the example's, as in the exported graph.
Status expectPieces(const Args& args, int64_t count) {
  if (std::cmp_equal(count, args.resultCount())) return {};
  return makeError("it has {} results, but {} are named", count, args.resultCount());
}

Result<Values> splitInto(const Args& args, const Shape& sizes) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  Values pieces;
  Size start = 0;
  for (const Size& size : sizes) {
    pieces.push_back(slice(args.self(), axis, start, size));
    start = start + size;
  }
  if (!provablyDiffer(start, args.self().size(axis))) return pieces;
  return makeError("the sizes {} do not add up to {}", toString(sizes),
                   args.self().size(axis).str());
}

Result<Values> splitEvery(const Args& args, const Size& piece, int64_t piecesIfEmpty) {
  const Size size = args.self().size(Q8C_TRY(args.axis("dim")));
  const int64_t count = size == 0 ? piecesIfEmpty : ceilDiv(size, piece).example();
  if (count < 1) return makeError("the pieces must have a positive size");
  Q8C_TRY(expectPieces(args, count));
  Builder& builder = args.builder();
  const Size room = piece * count - size;
  if (!room.isConstant()) {
    builder.require({count == 1 ? room : min(room, piece - room - 1),
                     fmt::format("{} splitting into exactly {} pieces of at most {}",
                                 builder.describe(size), count, builder.describe(piece))});
  }
  Shape sizes(count, min(piece, size));
  sizes.back() = size - sizes[0] * (count - 1);
  return splitInto(args, sizes);
}

Result<Values> lowerChunk(const Args& args) {
  const int64_t chunks = args.integer("chunks");
  if (chunks < 1) return makeError("the number of chunks must be positive");
  const Size size = args.self().size(Q8C_TRY(args.axis("dim")));
  return splitEvery(args, ceilDiv(size, chunks), chunks);
}

Result<Values> lowerUnbind(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Size size = args.self().size(axis);
  if (!size.isConstant()) return makeError("the dynamic size {} cannot be unbound", size.str());
  Q8C_TRY(expectPieces(args, size.value()));
  Values pieces;
  for (int64_t i = 0; i < size.value(); ++i) pieces.push_back(select(args.self(), axis, i));
  return pieces;
}

Result<Values> lowerTensorSplit(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  Values bounds{0};
  if (args.takes("indices")) {
    llvm::append_range(bounds, args.values("indices"));
  } else {
    const int64_t sections = args.integer("sections");
    Q8C_TRY(expectPieces(args, sections));
    const Size size = args.self().size(axis);
    for (int64_t i = 1; i < sections; ++i)
      bounds.emplace_back(floorDiv(size, sections) * i + min(mod(size, sections), i));
  }
  bounds.emplace_back();
  Values pieces;
  for (size_t i = 1; i < bounds.size(); ++i) {
    pieces.push_back(
        emit(Q8C_TRY(sliceOf(args.self(), axis, bounds[i - 1], bounds[i], 1)), {args.self()}));
  }
  return pieces;
}

Value lowerUnfold(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dimension"));
  const Value x = withAxis(args.self());
  const Size taps = args.size("size");
  const int64_t step = args.integer("step");
  if (step < 1 || provablyLess(x.size(axis), taps))
    return makeError("the step must be positive, and the size must fit the axis");
  if (args.self().rank() == 0) return slice(x, 0, 0, taps);
  const Value windows =
      windowIndices(args.builder(), floorDiv(x.size(axis) - taps, step) + 1, taps, step, 1);
  return moveAxis(gather(x, axis, windows), axis + 1, x.rank()).withLayout({});
}

/// The elements in the order in which PyTorch stores them.
Value storageOf(const Value& x) {
  if (!x.node()) return makeError("the first argument must be a tensor");
  const Dims strides = *x.layout().strides;
  Ints order = allAxes(x.rank());
  llvm::stable_sort(order, [&](int64_t a, int64_t b) { return strides[a] > strides[b]; });
  if (!isContiguous(x.node()->type().exampleDims(), strides, order)) {
    return makeError("the tensor is a part of another; apply as_strided() to the whole");
  }
  return flatten(permute(x, order));
}

/// With an offset, the lowering has put the owner of the memory in the place of self.
Value lowerAsStrided(const Args& args) {
  const Shape shape = args.sizes("size");
  const Shape strides = args.sizes("stride");
  if (shape.size() != strides.size()) return makeError("each size needs a stride");
  const Size offset = args.has("storage_offset") ? args.size("storage_offset") : 0;
  return strided(storageOf(args.self()), shape, strides, offset);
}

Result<Values> lowerBroadcastTensors(const Args& args) {
  Values tensors = args.values("tensors");
  Shape shape;
  for (const Value& tensor : tensors) shape = Q8C_TRY(broadcastShapes(shape, tensor.shape()));
  for (Value& tensor : tensors) tensor = expand(tensor, shape);
  return tensors;
}

Result<Values> lowerMeshgrid(const Args& args) {
  Values axes = args.values("tensors");
  const bool swaps = args.takes("indexing") && args.text("indexing") == "xy" && axes.size() > 1;
  if (swaps) std::swap(axes[0], axes[1]);
  Shape shape;
  for (const Value& axis : axes) shape.push_back(elementCount(axis.shape()));
  for (int64_t i = 0; i < std::ssize(axes); ++i)
    axes[i] = expand(withAxesAfter(flatten(axes[i]), std::ssize(axes) - 1 - i), shape);
  if (swaps) std::swap(axes[0], axes[1]);
  return axes;
}

Value lowerContiguous(const Args& args) {
  const Value& x = args.self();
  const std::string& format = args.text("memory_format");
  if (!x.node() || format == "preserve_format") return x;
  Ints order = allAxes(x.rank());
  if (format.starts_with("channels_last") && x.rank() > 2) {
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  return isContiguous(x.node()->type().exampleDims(), *x.layout().strides, order) ? x : x.copy();
}

/// Axes are added in front, but the third at the end.
Value atLeast(const Value& x, int64_t rank) {
  if (x.rank() >= rank) return x;
  const Value padded = regroup(x, 0, 0, Shape(std::min<int64_t>(rank, 2) - x.rank(), 1));
  return rank == 3 ? withAxesAfter(padded, 1) : padded;
}

template <int Rank>
Result<Values> lowerAtLeast(const Args& args) {
  Values tensors = args.takes("tensors") ? args.values("tensors") : Values{args.self()};
  for (Value& tensor : tensors) tensor = atLeast(tensor, Rank);
  return tensors;
}

Value lowerAlias(const Args& args) { return args.self(); }

constexpr OpEntry kViewOps[] = {
    {"view(Tensor(a) self, SymInt[] size) -> Tensor(a)",
     +[](const Args& args) { return reshapeTo(args.self(), args.sizes("size")); }},
    {"_unsafe_view(Tensor(a) self, SymInt[] size) -> Tensor(a)",
     +[](const Args& args) { return reshapeTo(args.self(), args.sizes("size")); }},
    {"reshape(Tensor(a) self, SymInt[] shape) -> Tensor(a)",
     +[](const Args& args) { return reshapeTo(args.self(), args.sizes("shape")); }},
    {"view_as(Tensor(a) self, Tensor other) -> Tensor(a)",
     +[](const Args& args) { return reshape(args.self(), args["other"].shape()); }},
    {"reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)",
     +[](const Args& args) { return reshape(args.self(), args["other"].shape()); }},
    {"flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)",
     lowerFlatten},
    {"ravel(Tensor(a) self) -> Tensor(a)", +[](const Args& args) { return flatten(args.self()); }},
    {"unflatten.int(Tensor(a) self, int dim, SymInt[] sizes) -> Tensor(a)", lowerUnflatten},
    {"squeeze(Tensor(a) self) -> Tensor(a)",
     +[](const Args& args) { return squeezeDims(args.self(), allAxes(args.self().rank())); }},
    {"squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)",
     +[](const Args& args) { return squeezeDims(args.self(), {args.integer("dim")}); }},
    {"squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)",
     +[](const Args& args) { return squeezeDims(args.self(), args.integers("dim")); }},
    {"unsqueeze(Tensor(a) self, int dim) -> Tensor(a)", lowerUnsqueeze},
    {"atleast_1d(Tensor(a) self) -> Tensor(a)", lowerAtLeast<1>},
    {"atleast_1d.Sequence(Tensor(a)[] tensors) -> Tensor[]", lowerAtLeast<1>},
    {"atleast_2d(Tensor(a) self) -> Tensor(a)", lowerAtLeast<2>},
    {"atleast_2d.Sequence(Tensor(a)[] tensors) -> Tensor[]", lowerAtLeast<2>},
    {"atleast_3d(Tensor(a) self) -> Tensor(a)", lowerAtLeast<3>},
    {"atleast_3d.Sequence(Tensor(a)[] tensors) -> Tensor[]", lowerAtLeast<3>},

    {"expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)", lowerExpand},
    {"broadcast_to(Tensor(a) self, SymInt[] size) -> Tensor(a)", lowerExpand},
    {"broadcast_tensors(Tensor(a)[] tensors) -> Tensor[]", lowerBroadcastTensors},
    {"meshgrid(Tensor(a)[] tensors) -> Tensor[]", lowerMeshgrid},
    {"meshgrid.indexing(Tensor(a)[] tensors, *, str indexing) -> Tensor[]", lowerMeshgrid},
    {"expand_as(Tensor(a) self, Tensor other) -> Tensor(a)",
     +[](const Args& args) { return expand(args.self(), args["other"].shape()); }},

    {"permute(Tensor(a) self, int[] dims) -> Tensor(a)", lowerPermute},
    {"transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)", lowerSwap},
    {"transpose_(Tensor(a) self, int dim0, int dim1) -> Tensor(a)", lowerSwap},
    {"swapaxes(Tensor(a) self, int axis0, int axis1) -> Tensor(a)", lowerSwap},
    {"swapdims(Tensor(a) self, int dim0, int dim1) -> Tensor(a)", lowerSwap},
    {"movedim.int(Tensor(a) self, int[1] source, int[1] destination) -> Tensor(a)", lowerMoveDims},
    {"movedim.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)",
     lowerMoveDims},
    {"t(Tensor(a) self) -> Tensor(a)", lowerT},
    {"numpy_T(Tensor(a) self) -> Tensor(a)", lowerNumpyT},
    {"mT(Tensor(a) self) -> Tensor(a)",
     +[](const Args& args) { return swapDims(args.self(), -2, -1); }},

    {"select.int(Tensor(a) self, int dim, Scalar index) -> Tensor(a)", lowerSelect},
    {"slice.Tensor(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, int step=1) "
     "-> Tensor(a)",
     lowerSlice},
    {"narrow(Tensor(a) self, int dim, Scalar start, SymInt length) -> Tensor(a)", lowerNarrow},
    {"split.Tensor(Tensor(a -> *) self, SymInt split_size, int dim=0) -> Tensor(a)[]",
     +[](const Args& args) { return splitEvery(args, args.size("split_size"), 1); }},
    {"split_with_sizes(Tensor(a -> *) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]",
     +[](const Args& args) { return splitInto(args, args.sizes("split_sizes")); }},
    {"chunk(Tensor(a -> *) self, int chunks, int dim=0) -> Tensor(a)[]", lowerChunk},
    {"unbind.int(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]", lowerUnbind},
    {"split.sizes(Tensor(a -> *) self, SymInt[] split_size, int dim=0) -> Tensor(a)[]",
     +[](const Args& args) { return splitInto(args, args.sizes("split_size")); }},
    {"tensor_split.sections(Tensor(a -> *) self, int sections, int dim=0) -> Tensor(a)[]",
     lowerTensorSplit},
    {"tensor_split.indices(Tensor(a -> *) self, SymInt[] indices, int dim=0) -> Tensor(a)[]",
     lowerTensorSplit},
    {"diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)",
     +[](const Args& args) {
       return diagonal(args.self(), args.integer("offset"), args.integer("dim1"),
                       args.integer("dim2"));
     }},
    {"unfold(Tensor(a) self, int dimension, int size, int step) -> Tensor(a)", lowerUnfold},
    {"as_strided(Tensor(a) self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> "
     "Tensor(a)",
     lowerAsStrided},

    {"contiguous(Tensor(a) self, *, MemoryFormat memory_format=contiguous_format) -> Tensor(a)",
     lowerContiguous},
    {"alias(Tensor(a) self) -> Tensor(a)", lowerAlias},
    {"lift_fresh(Tensor(a) self) -> Tensor(a)", lowerAlias},
    {"positive(Tensor(a) self) -> Tensor(a)", lowerAlias},
    {"resolve_conj(Tensor(a) self) -> Tensor(a)", lowerAlias},
    {"resolve_neg(Tensor(a) self) -> Tensor(a)", lowerAlias},
    {"detach(Tensor(a) self) -> Tensor(a)", lowerAlias},
};

}  // namespace

OpTable viewOps() { return kViewOps; }

}  // namespace q8c::importer
