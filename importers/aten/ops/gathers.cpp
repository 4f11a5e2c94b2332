#include "importers/aten/indices.h"
#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

Value lowerEmbedding(const Args& args) {
  return gather(args["weight"], 0, checkedIndices(args["indices"], args["weight"].size(0), false));
}

Value lowerIndexSelect(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Value x = withAxis(args.self());
  const Value result = gather(x, axis, checkedIndices(flatten(args["index"]), x.size(axis), false));
  return args.self().rank() == 0 ? reshape(result, {}) : result;
}

Value takeAlong(const Value& x, int64_t axis, const Value& indices) {
  if (indices.error()) return indices;
  if (elementCount(indices.shape()) == 0) return full(*x.builder(), indices.shape(), 0, x.dtype());
  const Value source = withAxis(x);
  const Value positions = positionsAlong(source, axis, withAxis(indices));
  return reshape(gather(flatten(x), 0, positions), indices.shape());
}

Value lowerGather(const Args& args) {
  return takeAlong(args.self(), Q8C_TRY(args.axis("dim")), args["index"]);
}

Value take(const Value& x, const Value& indices) {
  const Value positions = checkedIndices(indices, elementCount(x.shape()), true);
  return gather(flatten(x), 0, positions);
}

Value lowerTakeAlongDim(const Args& args) {
  const Value& x = args.self();
  if (!args.has("dim")) return take(x, flatten(args["indices"]));
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  if (x.rank() == 0 || x.rank() != args["indices"].rank())
    return makeError("the indices must have as many axes as the input");
  Shape shape = x.shape();
  shape[axis] = 1;
  shape = Q8C_TRY(broadcastShapes(shape, args["indices"].shape()));
  const Value indices = expand(checkedIndices(args["indices"], x.size(axis), true), shape);
  shape[axis] = x.size(axis);
  return takeAlong(expand(x, shape), axis, indices);
}

/// The bag of each of `count` indices.
Value bagsOf(const Value& offsets, const Size& count) {
  Builder& builder = *offsets.builder();
  const Value starts = checkedIndices(offsets, count + 1, false);
  const Value opened =
      scatter(ScatterFn::Add, full(builder, {count + 1}, 0, DType::Int64), starts, 1);
  return sub(slice(emit(ScanOp{ReduceFn::Sum, 0}, {opened}), 0, 0, count), 1);
}

/// The internal overloads mean "no padding" by -1.
template <bool PaddingWraps>
Result<Values> lowerEmbeddingBag(const Args& args) {
  enum Mode : uint8_t { kSum, kMean, kMax };
  const int64_t mode = args.integer("mode");
  const Value& table = args["weight"];
  const Value& indices = args["indices"];
  if (table.rank() != 2 || indices.rank() != 1 || args["offsets"].rank() != 1 || mode < kSum ||
      mode > kMax) {
    return makeError("expected a matrix, two vectors and a mode from 0 to 2");
  }
  Builder& builder = args.builder();
  Value rows = lowerEmbedding(args);
  if (args.has("per_sample_weights"))
    rows = mul(rows, withAxesAfter(args["per_sample_weights"], 1));

  // One more bag takes the padding, and whatever follows the last offset.
  const Size count = args["offsets"].size(0) - (args.flag("include_last_offset") ? 1 : 0);
  Value bags = bagsOf(args["offsets"], indices.size(0));
  if (args.isGiven("padding_idx")) {
    const Size padding = args.size("padding_idx");
    bags = where(equal(indices, PaddingWraps ? wrapIndex(padding, table.size(0)) : padding), count,
                 bags);
  }
  const Value sizes = withAxesAfter(
      scatter(ScatterFn::Add, full(builder, {count + 1}, 0, DType::Int64), bags, 1), 1);
  const Value empty =
      full(builder, {count + 1, table.size(1)}, mode == kMax ? -kInfinity : 0, DType::Float32);
  Value result = scatter(mode == kMax ? ScatterFn::Max : ScatterFn::Add, empty,
                         gather(positionsOf(empty), 0, bags), rows);
  if (mode == kMean) result = div(result, maximum(sizes, 1));
  if (mode == kMax) result = where(equal(sizes, 0), 0, result);
  const Value unsupported = makeError("only training uses the other results of an embedding bag");
  return Values{slice(result, 0, 0, count), unsupported, unsupported, unsupported};
}

constexpr OpEntry kGatherOps[] = {
    {"embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool "
     "scale_grad_by_freq=False, bool sparse=False) -> Tensor",
     lowerEmbedding},
    {"index_select(Tensor self, int dim, Tensor index) -> Tensor", lowerIndexSelect},
    {"gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor",
     lowerGather},
    {"index.Tensor(Tensor self, Tensor?[] indices) -> Tensor",
     +[](const Args& args) { return indexed(args.self(), args.values("indices")); }},
    {"take(Tensor self, Tensor index) -> Tensor",
     +[](const Args& args) { return take(args.self(), args["index"]); }},
    {"take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor", lowerTakeAlongDim},
    {"embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, "
     "int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool "
     "include_last_offset=False) -> (Tensor, Tensor, Tensor, Tensor)",
     lowerEmbeddingBag<true>},
    {"embedding_bag.padding_idx(Tensor weight, Tensor indices, Tensor offsets, bool "
     "scale_grad_by_freq, int mode, bool sparse, Tensor? per_sample_weights, bool "
     "include_last_offset, int? padding_idx) -> (Tensor, Tensor, Tensor, Tensor)",
     lowerEmbeddingBag<true>},
    {"_embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, "
     "int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool "
     "include_last_offset=False, int padding_idx=-1) -> (Tensor, Tensor, Tensor, Tensor)",
     lowerEmbeddingBag<false>},
    {"_embedding_bag_forward_only(Tensor weight, Tensor indices, Tensor offsets, bool "
     "scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, "
     "bool include_last_offset=False, int padding_idx=-1) -> (Tensor, Tensor, Tensor, Tensor)",
     lowerEmbeddingBag<false>},
};

}  // namespace

OpTable gatherOps() { return kGatherOps; }

}  // namespace q8c::importer
