#include "importers/aten/contraction.h"
#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

/// In grouped-query attention, each head of the keys or values serves several of the queries'.
Value withHeads(const Value& x, const Size& heads) {
  if (x.rank() < 3 || x.size(-3) == heads || x.size(-3) == 1) return x;
  const int64_t axis = x.rank() - 3;
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis + 1, floorDiv(heads, x.size(axis)));
  return mergeAxes(expand(unsqueeze(x, axis + 1), shape), axis, 2);
}

Value scoresOf(const Args& args, const Value& keys) {
  const Value& queries = args["query"];
  const Value scale =
      args.has("scale")
          ? args["scale"]
          : unary(UnaryFn::Rsqrt, args.builder().convert(queries.size(-1), DType::Float32));
  Value scores = scaled(matmul(queries, keys, {.transposeB = true}), scale);
  if (args.flag("is_causal")) {
    const Value rows = iotaBefore(args.builder(), queries.size(-2), 1);
    scores = where(lessEqual(iota(args.builder(), keys.size(-2)), rows), scores, -kInfinity);
  }
  const Value& mask = args["attn_mask"];
  if (mask.isNone()) return scores;
  return mask.dtype() == DType::Bool ? where(mask, scores, -kInfinity) : add(scores, mask);
}

/// The result and the attention weights.
Result<Values> lowerAttentionWithWeights(const Args& args) {
  if (args.real("dropout_p") != 0) return trainingMode();
  const bool groups = !args.takes("enable_gqa") || args.flag("enable_gqa");
  const auto operand = [&](std::string_view name) {
    return groups ? withHeads(args[name], args["query"].size(-3)) : args[name];
  };
  const Value scores = scoresOf(args, operand("key"));
  const Value weights = emit(SoftmaxOp{.axis = scores.rank() - 1, .safe = true}, {scores});
  return Values{matmul(weights, operand("value")), weights};
}

Value lowerAttention(const Args& args) { return Q8C_TRY(lowerAttentionWithWeights(args))[0]; }

Result<Values> lowerFlashAttention(const Args& args) {
  return Values{lowerAttention(args), makeError("only training uses the log-sum-exp of attention")};
}

constexpr OpEntry kAttentionOps[] = {
    {"scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
     "float dropout_p=0., bool is_causal=False, *, float? scale=None, bool enable_gqa=False) -> "
     "Tensor",
     lowerAttention},
    {"_scaled_dot_product_attention_math(Tensor query, Tensor key, Tensor value, Tensor? "
     "attn_mask=None, float dropout_p=0., bool is_causal=False, Tensor? dropout_mask=None, *, "
     "float? scale=None, bool enable_gqa=False) -> (Tensor, Tensor)",
     lowerAttentionWithWeights},
    {"_scaled_dot_product_flash_attention_for_cpu(Tensor query, Tensor key, Tensor value, float "
     "dropout_p=0., bool is_causal=False, *, Tensor? attn_mask=None, float? scale=None) -> "
     "(Tensor, Tensor)",
     lowerFlashAttention},
};

}  // namespace

OpTable attentionOps() { return kAttentionOps; }

}  // namespace q8c::importer
