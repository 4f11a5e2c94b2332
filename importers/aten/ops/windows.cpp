#include "importers/aten/table.h"
#include "runtime/ops/checks.h"

namespace q8c::importer {
namespace {

Value channelsLast(const Value& x) { return permute(x, {0, 2, 3, 1}); }

/// Applies an op on NHWC images to PyTorch's NCHW or CHW.
Value onImage(const Op& op, const Value& image, Values otherOperands = {}) {
  if (image.rank() != 3 && image.rank() != 4) {
    return makeError("expected an image with 3 or 4 axes, not {}", toString(image.shape()));
  }
  const bool isBatch = image.rank() == 4;
  otherOperands.insert(otherOperands.begin(), channelsLast(isBatch ? image : unsqueeze(image, 0)));
  const Value result = permute(emit(op, otherOperands), {0, 3, 1, 2});
  return isBatch ? result : squeeze(result, {0});
}

/// {height, width}, for which one integer may stand.
Ints pairOf(const Args& args, std::string_view name) {
  const Ints values = args.integers(name);
  return values.size() == 1 ? Ints(2, values[0]) : values;
}

Result<Ints> paddingOf(const Args& args) {
  const Ints pair = pairOf(args, "padding");
  Q8C_TRY(expectSmallInts(pair, 2, 0, "padding"));
  return Ints{pair[0], pair[1], pair[0], pair[1]};
}

Value convolve(const Args& args, const Result<Ints>& padding) {
  if (!padding.ok()) return padding.error();
  if (args["weight"].rank() != 4) {
    return makeError("only 2-D convolutions are supported, but the weight has the shape {}",
                     toString(args["weight"].shape()));
  }
  const ConvOp op{{pairOf(args, "stride"), pairOf(args, "dilation"), *padding},
                  args.integer("groups")};
  return onImage(op, args.self(), {channelsLast(args["weight"]), args["bias"]});
}

Result<Ints> namedPaddingOf(const Args& args) {
  Ints padding(4, 0);
  if (args.text("padding") == "valid") return padding;
  if (args.text("padding") != "same") return makeError(R"(padding must be "valid" or "same")");
  if (pairOf(args, "stride") != Ints{1, 1}) return makeError(R"("same" padding needs stride 1)");
  const Ints dilation = pairOf(args, "dilation");
  Q8C_TRY(expectSmallInts(dilation, 2, 1, "dilation"));
  for (int i = 0; i < 2; ++i) {
    const Size total = (args["weight"].size(2 + i) - 1) * dilation[i];
    if (!total.isConstant()) return makeError(R"("same" padding needs a kernel of fixed size)");
    padding[i] = total.value() / 2;
    padding[i + 2] = total.value() - padding[i];
  }
  return padding;
}

Value lowerConvolution(const Args& args) {
  if (args.flag("transposed")) return makeError("transposed convolutions are not supported");
  return convolve(args, paddingOf(args));
}

Result<PoolWindow> windowOf(const Args& args, const Ints& dilation) {
  const Ints padding = Q8C_TRY(paddingOf(args));
  const Ints kernel = pairOf(args, "kernel_size");
  const Ints stride = pairOf(args, "stride");
  return PoolWindow{
      kernel, {stride.empty() ? kernel : stride, dilation, padding}, args.flag("ceil_mode")};
}

Value lowerMaxPool(const Args& args) {
  const PoolWindow window = Q8C_TRY(windowOf(args, pairOf(args, "dilation")));
  return onImage(MaxPoolOp{window}, args.self());
}

Result<Values> lowerMaxPoolWithIndices(const Args& args) {
  return Values{
      lowerMaxPool(args),
      makeError("the indices of a max pool are not supported; pass return_indices=False")};
}

Value lowerAvgPool(const Args& args) {
  const PoolWindow window = Q8C_TRY(windowOf(args, {1, 1}));
  const bool overrides = args.has("divisor_override");
  const int64_t divisor = overrides ? args.integer("divisor_override") : 0;
  if (overrides && divisor == 0) return makeError("the divisor cannot be 0");
  return onImage(AvgPoolOp{window, args.flag("count_include_pad"), divisor}, args.self());
}

Value lowerAdaptiveAvgPool(const Args& args) {
  const Shape size = args.sizes("output_size");
  if (size.size() != 2) return makeError("output_size needs 2 values");
  return onImage(AdaptiveAvgPoolOp{size[0], size[1]}, args.self());
}

constexpr OpEntry kOps[] = {
    {"conv2d(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, int[2] padding=0, "
     "int[2] dilation=1, int groups=1) -> Tensor",
     +[](const Args& args) { return convolve(args, paddingOf(args)); }},
    {"conv2d.padding(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=1, "
     "str padding='valid', int[2] dilation=1, int groups=1) -> Tensor",
     +[](const Args& args) { return convolve(args, namedPaddingOf(args)); }},
    {"convolution(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, "
     "int[] dilation, bool transposed, int[] output_padding, int groups) -> Tensor",
     lowerConvolution},
    {"max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, "
     "int[2] dilation=1, bool ceil_mode=False) -> Tensor",
     lowerMaxPool},
    {"max_pool2d_with_indices(Tensor self, int[2] kernel_size, int[2] stride=[], "
     "int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
     lowerMaxPoolWithIndices},
    {"avg_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, "
     "bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor",
     lowerAvgPool},
    {"adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor", lowerAdaptiveAvgPool},
    {"_adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor", lowerAdaptiveAvgPool},
};

}  // namespace

OpTable windowOps() { return kOps; }

}  // namespace q8c::importer
