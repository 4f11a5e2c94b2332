#include "importers/aten/table.h"
#include "support/type_checks.h"

namespace q8c::importer {
namespace {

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

/// The mean and the reciprocal deviation of the last axis, in `shape`.
Values statisticsOf(const Value& rows, const Value& eps, bool centers, const Shape& shape) {
  const Ints last{rows.rank() - 1};
  const Value mean = div(reduce(ReduceFn::Sum, rows, last), max(rows.size(-1), 1));
  const Value variance = reduce(ReduceFn::Mean, square(centers ? sub(rows, mean) : rows), last);
  return {reshape(mean, shape), reshape(unary(UnaryFn::Rsqrt, add(variance, eps)), shape)};
}

/// Layer norm or RMS norm, with the statistics.
template <bool Centers>
Result<Values> lowerNormWithStatistics(const Args& args) {
  const Value& x = args.self();
  const Shape normalized = args.sizes("normalized_shape");
  const int64_t count = std::ssize(normalized);
  const int64_t first = x.rank() - count;
  if (count == 0 || first < 0)
    return makeError("{} does not end in {}", toString(x.shape()), toString(normalized));
  const Value rows = mergeAxes(x, first, count);
  Q8C_TRY(
      expectSameSize(rows.size(-1), elementCount(normalized), "the input and normalized_shape"));
  const Value bias = args.isGiven("bias") ? flatten(args["bias"]) : Value();
  Value weight = args.has("weight") ? flatten(args["weight"]) : Value();
  if (weight.isNone() && !bias.isNone()) weight = fullLike(bias, 1);
  const double eps = args.has("eps") ? args.real("eps") : std::numeric_limits<float>::epsilon();
  const Value result =
      reshape(emit(LayerNormOp{static_cast<float>(eps), Centers}, {rows, weight, bias}), x.shape());

  Shape shape = x.shape();
  std::fill(shape.begin() + first, shape.end(), 1);
  const Values statistics = statisticsOf(rows, eps, Centers, shape);
  return Centers ? Values{result, statistics[0], statistics[1]} : Values{result, statistics[1]};
}

template <bool Centers>
Value lowerNorm(const Args& args) {
  return Q8C_TRY(lowerNormWithStatistics<Centers>(args))[0];
}

Result<Values> groupNorm(const Args& args, const Size& groups) {
  const Value& x = args.self();
  if (x.rank() < 2 || provablyDiffer(mod(x.size(1), groups), 0)) {
    return makeError("the channels of {} do not split into {} groups", toString(x.shape()),
                     groups.str());
  }
  const Value split = regroup(x, 1, 1, {groups, floorDiv(x.size(1), groups)});
  const Value rows = mergeAxes(split, 2, x.rank() - 1);
  Value result =
      reshape(emit(LayerNormOp{static_cast<float>(args.real("eps"))}, {rows}), x.shape());
  if (args.has("weight")) result = mul(result, withAxesAfter(args["weight"], x.rank() - 2));
  if (args.has("bias")) result = add(result, withAxesAfter(args["bias"], x.rank() - 2));
  const Values statistics = statisticsOf(rows, args["eps"], true, {x.size(0), groups});
  return Values{result, statistics[0], statistics[1]};
}

Value lowerGroupNorm(const Args& args) {
  return Q8C_TRY(groupNorm(args, args.size("num_groups")))[0];
}

Value lowerInstanceNorm(const Args& args) {
  if (!args.has("running_mean") || !args.has("running_var"))
    return Q8C_TRY(groupNorm(args, args.self().size(1)))[0];
  if (args.flag("use_input_stats")) return trainingMode();
  return normalize(args, args["running_mean"], args["running_var"]);
}

/// The weight, and the norms of v over all axes but `dim`.
Result<Values> lowerWeightNormInterface(const Args& args) {
  Ints axes = allAxes(args.self().rank());
  if (args.integer("dim") != -1) std::erase(axes, Q8C_TRY(args.axis("dim")));
  const Value norms = vectorNorm(args.self(), 2, axes);
  return Values{mul(args.self(), div(args["g"], norms)), reshape(norms, args["g"].shape())};
}

Value lowerWeightNorm(const Args& args) { return Q8C_TRY(lowerWeightNormInterface(args))[0]; }

template <bool Log, bool Safe = false>
Value lowerSoftmax(const Args& args) {
  const Value x =
      args.takes("dtype") ? cast(args.self(), args.dtypeOr(args.self().dtype())) : args.self();
  const SoftmaxOp op{Q8C_TRY(args.axis("dim")), Log, Safe};
  return reshape(emit(op, {withAxis(x)}), x.shape());
}

constexpr OpEntry kNormalizationOps[] = {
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
    {"native_batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? "
     "running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
     +[](const Args& args) { return withSavedStatistics(lowerBatchNorm(args)); }},
    {"_native_batch_norm_legit(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!) "
     "running_mean, Tensor(b!) running_var, bool training, float momentum, float eps) -> (Tensor, "
     "Tensor, Tensor)",
     +[](const Args& args) { return withSavedStatistics(lowerBatchNorm(args)); }},
    {"instance_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? "
     "running_var, bool use_input_stats, float momentum, float eps, bool cudnn_enabled) -> Tensor",
     lowerInstanceNorm},
    {"group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float "
     "eps=1.0000000000000001e-05, bool cudnn_enabled=True) -> Tensor",
     lowerGroupNorm},
    {"native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, SymInt "
     "HxW, int group, float eps) -> (Tensor, Tensor, Tensor)",
     +[](const Args& args) { return groupNorm(args, args.size("group")); }},
    {"layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, "
     "float eps=1.0000000000000001e-05, bool cudnn_enable=True) -> Tensor",
     lowerNorm<true>},
    {"native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, "
     "float eps) -> (Tensor, Tensor, Tensor)",
     lowerNormWithStatistics<true>},
    {"rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None) -> "
     "Tensor",
     lowerNorm<false>},
    {"_fused_rms_norm(Tensor input, int[] normalized_shape, Tensor? weight, float? eps) -> "
     "(Tensor, Tensor)",
     lowerNormWithStatistics<false>},
    {"_weight_norm(Tensor v, Tensor g, int dim=0) -> Tensor", lowerWeightNorm},
    {"_weight_norm_interface(Tensor v, Tensor g, int dim=0) -> (Tensor, Tensor)",
     lowerWeightNormInterface},

    // After eval(), these return their very input.
    {"dropout(Tensor(a) input, float p, bool train) -> Tensor(a)", lowerDropout},
    {"feature_dropout(Tensor(a) input, float p, bool train) -> Tensor(a)", lowerDropout},
    {"alpha_dropout(Tensor(a) input, float p, bool train) -> Tensor(a)", lowerDropout},
    {"feature_alpha_dropout(Tensor(a) input, float p, bool train) -> Tensor(a)", lowerDropout},
    {"native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)", lowerNativeDropout},

    {"softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", lowerSoftmax<false>},
    {"log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", lowerSoftmax<true>},
    {"_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", lowerSoftmax<false>},
    {"_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", lowerSoftmax<true>},
    {"_safe_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor",
     lowerSoftmax<false, true>},

};

}  // namespace

OpTable normalizationOps() { return kNormalizationOps; }

}  // namespace q8c::importer
