#include "importers/aten/indices.h"
#include "importers/aten/table.h"
#include "support/limits.h"

namespace q8c::importer {
namespace {

Value cat(Values parts, int64_t dim) {
  if (parts.empty()) return makeError("there must be at least one tensor");
  const DType dtype = resultType(parts);
  // PyTorch lets a vector without elements join tensors of any rank.
  const auto isBlank = [](const Value& part) { return part.shape() == Shape{0}; };
  if (!std::all_of(parts.begin(), parts.end(), isBlank)) std::erase_if(parts, isBlank);
  for (Value& part : parts) part = cast(part, dtype);
  return concat(parts, Q8C_TRY(axisOf(dim, parts[0].rank())));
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

/// Prepends axes of size 1.
Value withRank(const Value& x, int64_t rank) {
  return regroup(x, 0, 0, Shape(std::max<int64_t>(rank - x.rank(), 0), 1));
}

template <int Rank>
Value lowerJoinAtLeast(const Args& args) {
  Values parts = args.values("tensors");
  for (Value& part : parts) part = withRank(part, Rank);
  return cat(parts, Rank == 1 && !parts.empty() && parts[0].rank() > 1 ? 1 : 0);
}

/// Repeats an axis as a whole, or entry by entry.
Value repeatAxis(const Value& x, int64_t axis, const Size& times, bool interleaves) {
  if (times == 1 || x.error()) return x;
  const int64_t added = interleaves ? axis + 1 : axis;
  Shape shape = x.shape();
  shape.insert(shape.begin() + added, times);
  return mergeAxes(expand(unsqueeze(x, added), shape), axis, 2);
}

Value tile(const Value& self, const Shape& repeats) {
  Value x = withRank(self, std::ssize(repeats));
  const int64_t first = x.rank() - std::ssize(repeats);
  for (int64_t i = std::ssize(repeats) - 1; i >= 0; --i)
    x = repeatAxis(x, first + i, repeats[i], false);
  return x;
}

Value lowerRepeatInterleave(const Args& args) {
  if (!args.has("dim")) return repeatAxis(flatten(args.self()), 0, args.size("repeats"), true);
  return repeatAxis(withAxis(args.self()), Q8C_TRY(args.axis("dim")), args.size("repeats"), true);
}

Value flip(Value x, const Ints& dims) {
  const Ints axes = Q8C_TRY(axesOf(dims, x.rank()));
  for (const int64_t axis : axes) {
    if (x.rank() > 0) x = slice(x, axis, x.size(axis) - 1, x.size(axis), -1);
  }
  return x;
}

Value lowerRot90(const Args& args) {
  const Value& x = args.self();
  const Ints axes = Q8C_TRY(axesOf(args.integers("dims"), x.rank()));
  if (axes.size() != 2) return makeError("expected 2 dims");
  const int64_t turns = mod(args.size("k"), 4).value();
  if (turns % 2 == 0) return turns == 0 ? x : flip(x, axes);
  return transpose(flip(x, {axes[turns == 1 ? 1 : 0]}), axes[0], axes[1]);
}

Value lowerDiag(const Args& args) {
  const Value& x = args.self();
  const int64_t offset = args.integer("diagonal");
  if (x.rank() == 2) return diagonal(x, offset, 0, 1);
  if (x.rank() != 1) return makeError("expected 1 or 2 axes");
  const Size side = x.size(0) + max(offset, Size(offset) * -1);
  const Value zeros = full(args.builder(), {side, side}, 0, x.dtype());
  return scatter(ScatterFn::Replace, zeros, diagonal(positionsOf(zeros), offset, 0, 1), x);
}

Value roll(const Value& x, int64_t axis, const Size& shift) {
  const Size size = x.size(axis);
  if (size == 0) return x;
  const Size moved = mod(shift, size);
  return concat({slice(x, axis, size - moved, moved), slice(x, axis, 0, size - moved)}, axis);
}

Value lowerRoll(const Args& args) {
  Value x = args.self();
  const Shape shifts = args.sizes("shifts");
  const Ints dims = args.integers("dims");
  if (dims.empty() && shifts.size() == 1) return reshape(roll(flatten(x), 0, shifts[0]), x.shape());
  if (dims.size() != shifts.size()) return makeError("each shift needs a dim");
  for (size_t i = 0; i < dims.size(); ++i)
    x = roll(x, Q8C_TRY(axisOf(dims[i], args.self().rank())), shifts[i]);
  return x;
}

template <bool Upper>
Value lowerTriangle(const Args& args) {
  const Value& x = args.self();
  if (x.rank() < 2) return makeError("expected at least 2 axes");
  const Value edge = add(iotaBefore(args.builder(), x.size(-2), 1), args["diagonal"]);
  const Value columns = iota(args.builder(), x.size(-1));
  return where(Upper ? lessEqual(edge, columns) : lessEqual(columns, edge), x, false);
}

Value lowerDiff(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  Value x = args.self();
  if (args.integer("n") <= 0) return x;
  if (args.integer("n") > kMaxUnrolledSteps) return makeError("n is above {}", kMaxUnrolledSteps);
  x = concat({args["prepend"], x, args["append"]}, axis);
  for (int64_t i = 0; i < args.integer("n") && !x.error() && x.size(axis) != 0; ++i) {
    const Size count = max(x.size(axis) - 1, 0);
    const Value later = slice(x, axis, 1, count);
    x = binary(x.dtype() == DType::Bool ? BinaryFn::Xor : BinaryFn::Sub, later,
               slice(x, axis, 0, count));
  }
  return x;
}

/// Splits the last three axes into five, permutes those, and joins them into `joined`.
Value shuffle(const Value& x, const Shape& split, const Ints& order, const Shape& joined) {
  if (x.rank() < 3) return makeError("expected at least 3 axes");
  const int64_t first = x.rank() - 3;
  Ints whole = allAxes(first);
  for (const int64_t axis : order) whole.push_back(first + axis);
  return regroup(permute(regroup(x, first, 3, split), whole), first, 5, joined);
}

Value lowerPixelShuffle(const Args& args) {
  const Value& x = args.self();
  const Size r = args.size("upscale_factor");
  const Size channels = floorDiv(x.size(-3), r * r);
  return shuffle(x, {channels, r, r, x.size(-2), x.size(-1)}, {0, 3, 1, 4, 2},
                 {channels, x.size(-2) * r, x.size(-1) * r});
}

Value lowerPixelUnshuffle(const Args& args) {
  const Value& x = args.self();
  const Size r = args.size("downscale_factor");
  const Size height = floorDiv(x.size(-2), r);
  const Size width = floorDiv(x.size(-1), r);
  return shuffle(x, {x.size(-3), height, r, width, r}, {0, 2, 4, 1, 3},
                 {x.size(-3) * r * r, height, width});
}

Value lowerChannelShuffle(const Args& args) {
  const Value& x = args.self();
  const Size groups = args.size("groups");
  if (x.rank() < 2) return makeError("expected at least 2 axes");
  const Value channels =
      reshape(iota(args.builder(), x.size(1)), {groups, floorDiv(x.size(1), groups)});
  return gather(x, 1, flatten(transpose(channels, 0, 1)));
}

/// What PyTorch leaves uninitialized is zero here.
Value lowerResize(const Args& args) {
  const Size had = elementCount(args.self().shape());
  const Size wanted = elementCount(args.sizes("size"));
  const Value padded = padAxis(flatten(args.self()), 0, 0, max(wanted - had, 0), 0);
  return reshape(slice(padded, 0, 0, wanted), args.sizes("size"));
}

constexpr OpEntry kCopyOps[] = {
    {"cat(Tensor[] tensors, int dim=0) -> Tensor", lowerCat},
    {"stack(Tensor[] tensors, int dim=0) -> Tensor", lowerStack},
    {"clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor", lowerClone},
    {"lift_fresh_copy(Tensor self) -> Tensor", lowerClone},
    {"copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor",
     +[](const Args& args) { return fullLike(args.self(), args["src"]); }},
    {"fill.Scalar(Tensor self, Scalar value) -> Tensor", lowerFill},
    {"fill.Tensor(Tensor self, Tensor value) -> Tensor", lowerFill},
    {"zero(Tensor self) -> Tensor", +[](const Args& args) { return fullLike(args.self(), 0); }},
    {"hstack(Tensor[] tensors) -> Tensor", lowerJoinAtLeast<1>},
    {"vstack(Tensor[] tensors) -> Tensor", lowerJoinAtLeast<2>},
    {"repeat(Tensor self, SymInt[] repeats) -> Tensor",
     +[](const Args& args) { return tile(args.self(), args.sizes("repeats")); }},
    {"tile(Tensor self, SymInt[] dims) -> Tensor",
     +[](const Args& args) { return tile(args.self(), args.sizes("dims")); }},
    {"repeat_interleave.self_int(Tensor self, SymInt repeats, int? dim=None, *, SymInt? "
     "output_size=None) -> Tensor",
     lowerRepeatInterleave},
    {"flip(Tensor self, int[] dims) -> Tensor",
     +[](const Args& args) { return flip(args.self(), args.integers("dims")); }},
    {"flipud(Tensor self) -> Tensor", +[](const Args& args) { return flip(args.self(), {0}); }},
    {"fliplr(Tensor self) -> Tensor", +[](const Args& args) { return flip(args.self(), {1}); }},
    {"rot90(Tensor self, int k=1, int[] dims=[0, 1]) -> Tensor", lowerRot90},
    {"diag(Tensor self, int diagonal=0) -> Tensor", lowerDiag},
    {"roll(Tensor self, SymInt[1] shifts, int[1] dims=[]) -> Tensor", lowerRoll},
    {"triu(Tensor self, SymInt diagonal=0) -> Tensor", lowerTriangle<true>},
    {"tril(Tensor self, SymInt diagonal=0) -> Tensor", lowerTriangle<false>},
    {"diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor",
     lowerDiff},
    {"pixel_shuffle(Tensor self, int upscale_factor) -> Tensor", lowerPixelShuffle},
    {"pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor", lowerPixelUnshuffle},
    {"channel_shuffle(Tensor self, SymInt groups) -> Tensor", lowerChannelShuffle},
    {"resize(Tensor self, SymInt[] size, *, MemoryFormat? memory_format=None) -> Tensor",
     lowerResize},
    {"resize_(Tensor self, SymInt[] size, *, MemoryFormat? memory_format=None) -> Tensor",
     lowerResize},
};

}  // namespace

OpTable copyOps() { return kCopyOps; }

}  // namespace q8c::importer
