#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

/// Counts a negative index from the end, even one whose sign only a run knows.
Size wrapIndex(const Size& index, const Size& size) {
  return index - size * max(min(index, 0), -1);
}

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
Value regroup(const Value& x, int64_t first, int64_t last, const Shape& wanted) {
  if (first > last) return makeError("start_dim cannot come after end_dim");
  const Shape old = x.rank() == 0 ? Shape{1} : x.shape();
  const Shape sizes =
      Q8C_TRY(resolveShape(wanted, elementCount({old.begin() + first, old.begin() + last + 1})));
  Shape shape(old.begin(), old.begin() + first);
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  shape.insert(shape.end(), old.begin() + last + 1, old.end());
  return reshape(x, shape);
}

Value lowerFlatten(const Args& args) {
  const int64_t first = Q8C_TRY(args.axis("start_dim"));
  const int64_t last = Q8C_TRY(args.axis("end_dim"));
  return regroup(args.self(), first, last, {-1});
}

Value lowerUnflatten(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  return regroup(args.self(), axis, axis, args.sizes("sizes"));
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

Value transpose(const Value& x, int64_t dim0, int64_t dim1) {
  const int64_t first = Q8C_TRY(axisOf(dim0, x.rank()));
  const int64_t second = Q8C_TRY(axisOf(dim1, x.rank()));
  if (first == second) return x;
  Ints order = allAxes(x.rank());
  std::swap(order[first], order[second]);
  return permute(x, order);
}

Value lowerT(const Args& args) {
  if (args.self().rank() > 2) return makeError("expected at most 2 axes; use transpose()");
  return transpose(args.self(), 0, -1);
}

Value lowerNumpyT(const Args& args) {
  const Ints axes = allAxes(args.self().rank());
  return permute(args.self(), {axes.rbegin(), axes.rend()});
}

Value select(const Value& x, int64_t axis, const Size& index) {
  return squeeze(slice(x, axis, wrapIndex(index, x.size(axis)), 1), {axis});
}

Value lowerSelect(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  return select(args.self(), axis, args.size("index"));
}

Value lowerSlice(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Size size = args.self().size(axis);
  const auto bound = [&](std::string_view name, const Size& fallback) {
    return args.has(name) ? min(max(wrapIndex(args.size(name), size), 0), size) : fallback;
  };
  const int64_t step = args.integer("step");
  if (step < 1) return makeError("the step must be positive");
  const Size start = bound("start", 0);
  return slice(args.self(), axis, start, ceilDiv(max(bound("end", size) - start, 0), step), step);
}

Value lowerNarrow(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  return slice(args.self(), axis, wrapIndex(args.size("start"), args.self().size(axis)),
               args.size("length"));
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

Value lowerAlias(const Args& args) { return args.self(); }

constexpr OpEntry kOps[] = {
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
    {"unflatten.int(Tensor(a) self, int dim, SymInt[] sizes) -> Tensor(a)", lowerUnflatten},
    {"squeeze(Tensor(a) self) -> Tensor(a)",
     +[](const Args& args) { return squeezeDims(args.self(), allAxes(args.self().rank())); }},
    {"squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)",
     +[](const Args& args) { return squeezeDims(args.self(), {args.integer("dim")}); }},
    {"squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)",
     +[](const Args& args) { return squeezeDims(args.self(), args.integers("dim")); }},
    {"unsqueeze(Tensor(a) self, int dim) -> Tensor(a)", lowerUnsqueeze},

    {"expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)", lowerExpand},
    {"expand_as(Tensor(a) self, Tensor other) -> Tensor(a)",
     +[](const Args& args) { return expand(args.self(), args["other"].shape()); }},

    {"permute(Tensor(a) self, int[] dims) -> Tensor(a)", lowerPermute},
    {"transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)",
     +[](const Args& args) {
       return transpose(args.self(), args.integer("dim0"), args.integer("dim1"));
     }},
    {"t(Tensor(a) self) -> Tensor(a)", lowerT},
    {"numpy_T(Tensor(a) self) -> Tensor(a)", lowerNumpyT},
    {"mT(Tensor(a) self) -> Tensor(a)",
     +[](const Args& args) { return transpose(args.self(), -2, -1); }},

    {"select.int(Tensor(a) self, int dim, SymInt index) -> Tensor(a)", lowerSelect},
    {"slice.Tensor(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, int step=1) "
     "-> Tensor(a)",
     lowerSlice},
    {"narrow(Tensor(a) self, int dim, SymInt start, SymInt length) -> Tensor(a)", lowerNarrow},
    {"split.Tensor(Tensor(a -> *) self, SymInt split_size, int dim=0) -> Tensor(a)[]",
     +[](const Args& args) { return splitEvery(args, args.size("split_size"), 1); }},
    {"split_with_sizes(Tensor(a -> *) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]",
     +[](const Args& args) { return splitInto(args, args.sizes("split_sizes")); }},
    {"chunk(Tensor(a -> *) self, int chunks, int dim=0) -> Tensor(a)[]", lowerChunk},
    {"unbind.int(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]", lowerUnbind},

    {"contiguous(Tensor(a) self, *, MemoryFormat memory_format=contiguous_format) -> Tensor(a)",
     lowerContiguous},
    {"alias(Tensor(a) self) -> Tensor(a)", lowerAlias},
    {"detach(Tensor(a) self) -> Tensor(a)", lowerAlias},
};

}  // namespace

OpTable viewOps() { return kOps; }

}  // namespace q8c::importer
