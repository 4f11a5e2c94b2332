#include "importers/aten/table.h"
#include "runtime/ops/checks.h"

namespace q8c::importer {
namespace {

Error trainingMode() {
  return makeError("the model was exported in training mode; call model.eval() before exporting");
}

/// x * scale + shift, in which the constants fold and then join a convolution's.
Value normalize(const Args& args, const Value& mean, const Value& variance) {
  const Value& x = args.self();
  if (x.rank() < 2) return makeError("the input needs a batch axis and a channel axis");
  for (const Value& vector : {mean, variance, args["weight"], args["bias"]}) {
    if (!vector.node()) continue;
    Q8C_TRY(expectRank(vector.node()->type(), 1));
    Q8C_TRY(expectSameSize(vector.size(0), x.size(1), "the channels of input and parameters"));
  }
  Value scale = unary(UnaryFn::Rsqrt, add(variance, args["eps"]));
  if (args.has("weight")) scale = mul(scale, args["weight"]);
  const Value shift = sub(args.has("bias") ? args["bias"] : 0, mul(mean, scale));
  Shape perChannel(x.rank() - 1, 1);
  perChannel[0] = x.size(1);
  const Value product = mul(x, reshape(scale, perChannel));
  return add(product, reshape(shift, perChannel));
}

/// A layer that keeps no running statistics uses the batch's, even after eval().
Value normalizeByBatch(const Args& args) {
  const Value& x = args.self();
  Ints others = allAxes(x.rank());
  std::erase(others, 1);
  const ReduceOp average{ReduceFn::Mean, others};
  const Value mean = emit(average, {x});
  const Value centered = sub(x, mean);
  const Value variance = emit(average, {mul(centered, centered)});
  const Value meanVector = squeeze(mean, others);
  return normalize(args, meanVector, squeeze(variance, others));
}

Value lowerBatchNorm(const Args& args) {
  if (!args.has("running_mean") || !args.has("running_var")) return normalizeByBatch(args);
  if (args.flag("training")) return trainingMode();
  return normalize(args, args["running_mean"], args["running_var"]);
}

Result<Values> withSavedStatistics(const Value& result) {
  const Value unsupported = makeError("only training uses the statistics that batch norm saves");
  return Values{result, unsupported, unsupported};
}

Value lowerDropout(const Args& args) {
  return args.flag("train") && args.real("p") != 0 ? trainingMode() : args.self();
}

Result<Values> lowerNativeDropout(const Args& args) {
  if ((!args.has("train") || args.flag("train")) && args.real("p") != 0) return trainingMode();
  return Values{args.self(), makeError("only training uses the mask of a dropout")};
}

Value softmax(const Args& args, const Value& x, bool log) {
  const SoftmaxOp op{Q8C_TRY(args.axis("dim")), log};
  return x.rank() == 0 ? reshape(emit(op, {reshape(x, {1})}), {}) : emit(op, {x});
}

template <bool Log>
Value lowerSoftmax(const Args& args) {
  return softmax(args, cast(args.self(), args.dtype("dtype").value_or(args.self().dtype())), Log);
}

constexpr OpEntry kOps[] = {
    {"batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
     "Tensor? running_var, bool training, float momentum, float eps, bool cudnn_enabled) -> Tensor",
     lowerBatchNorm},
    {"_native_batch_norm_legit_no_training(Tensor input, Tensor? weight, Tensor? bias, "
     "Tensor running_mean, Tensor running_var, float momentum, float eps) "
     "-> (Tensor, Tensor, Tensor)",
     +[](const Args& args) {
       return withSavedStatistics(normalize(args, args["running_mean"], args["running_var"]));
     }},
    {"_native_batch_norm_legit.no_stats(Tensor input, Tensor? weight, Tensor? bias, "
     "bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
     +[](const Args& args) { return withSavedStatistics(normalizeByBatch(args)); }},
    {"_native_batch_norm_legit_functional(Tensor input, Tensor? weight, Tensor? bias, "
     "Tensor running_mean, Tensor running_var, bool training, float momentum, float eps) "
     "-> (Tensor, Tensor, Tensor, Tensor, Tensor)",
     +[](const Args& /*args*/) { return Result<Values>(trainingMode()); }},

    // After eval(), these return their very input.
    {"dropout(Tensor(a) input, float p, bool train) -> Tensor(a)", lowerDropout},
    {"feature_dropout(Tensor(a) input, float p, bool train) -> Tensor(a)", lowerDropout},
    {"alpha_dropout(Tensor(a) input, float p, bool train) -> Tensor(a)", lowerDropout},
    {"native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)", lowerNativeDropout},

    {"softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", lowerSoftmax<false>},
    {"log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", lowerSoftmax<true>},
    {"_softmax(Tensor self, int dim, bool half_to_float) -> Tensor",
     +[](const Args& args) { return softmax(args, args.self(), false); }},
    {"_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor",
     +[](const Args& args) { return softmax(args, args.self(), true); }},
};

}  // namespace

OpTable normalizationOps() { return kOps; }

}  // namespace q8c::importer
