#include "importers/aten/indices.h"
#include "importers/aten/spatial.h"
#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

using Motions = std::vector<Motion>;

constexpr int64_t kLargestExtent = 1 << 20;

/// Makes one image of each output depth, with the taps along the depth among its channels.
Value stackDepthTaps(const Value& x, const Size& taps, const Motion& motion, int64_t groups) {
  const Size depth = floorDiv(motion.travel(x.size(1), taps), motion.stride) + 1;
  const Value windows = windowIndices(*x.builder(), depth, taps, motion.stride, motion.dilation);
  const Value stacks = gather(padAxis(x, 1, motion.before, motion.after, 0), 1, windows);
  const Value grouped = regroup(stacks, 5, 1, {groups, floorDiv(x.size(4), groups)});
  return mergeAxes(moveAxis(grouped, 2, 5), 4, 3);
}

/// Input and weight have their channels last.
Value convolve(const Value& x, const Value& weight, const Value& bias, const Motions& motions,
               int64_t groups) {
  if (x.error() || weight.error()) return x.error() ? x : weight;
  if (motions.size() == 1) {
    return squeeze(emit(ConvOp{slidingOf({}, motions[0]), groups},
                        {unsqueeze(x, 1), unsqueeze(weight, 1), bias}),
                   {1});
  }
  const ConvOp op{slidingOf(motions[motions.size() - 2], motions.back()), groups};
  if (motions.size() == 2) return emit(op, {x, weight, bias});
  const Value images = stackDepthTaps(x, weight.size(1), motions[0], groups);
  const Value result =
      emit(op, {mergeAxes(images, 0, 2), mergeAxes(moveAxis(weight, 1, 3), 3, 2), bias});
  return regroup(result, 0, 1, {images.size(0), images.size(1)});
}

/// Along one axis, a transposed convolution is `stride` plain ones whose results interleave. No
/// zeros are inserted into the input.
struct Phases {
  /// Of the plain convolutions.
  Motion motion;
  int64_t count;
  int64_t taps;
  /// For each phase and tap, the entry of the kernel, or -1 for a zero.
  Ints entries;
  /// The part of the interleaved results that is wanted.
  int64_t start;
  Size length;
};

Phases phasesOf(const Motion& motion, int64_t kernel, int64_t outputPadding, const Size& size) {
  const int64_t stride = motion.stride;
  const int64_t extent = (kernel - 1) * motion.dilation + 1;
  const int64_t taps = (extent + stride - 1) / stride;
  const int64_t skipped = std::min(motion.before / stride, taps - 1);
  const int64_t after = std::max<int64_t>((extent + outputPadding - motion.after - 1) / stride, 0);
  Phases phases{{.before = taps - 1 - skipped, .after = after},
                stride,
                taps,
                {},
                motion.before - skipped * stride,
                (size - 1) * stride + extent + outputPadding - motion.before - motion.after};
  for (int64_t phase = 0; phase < stride; ++phase) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t offset = phase + (taps - 1 - tap) * stride;
      phases.entries.push_back(
          offset < extent && offset % motion.dilation == 0 ? offset / motion.dilation : -1);
    }
  }
  return phases;
}

/// [in, out / groups, kernel...] -> [groups * phases * out / groups, taps..., in / groups]
Value weightOfPhases(const Value& weight, const std::vector<Phases>& axes, int64_t groups) {
  Builder& builder = *weight.builder();
  const int64_t dims = std::ssize(axes);
  const Size kernelSize = mergeAxes(weight, 2, dims).size(2);
  Value entries = builder.convert(0, DType::Int64);
  Shape taps;
  for (int64_t i = 0; i < dims; ++i) {
    Dims shape(Ints(2 * dims, 1));
    shape[i] = axes[i].count;
    shape[dims + i] = axes[i].taps;
    const Value own = builder.constant(Tensor::fromValues(shape, axes[i].entries));
    const Value joint = add(mul(entries, weight.size(2 + i)), own);
    entries = where(less(minimum(entries, own), 0), -1, joint);
    taps.emplace_back(axes[i].taps);
  }
  const Value flat =
      reshape(weight, {groups, floorDiv(weight.size(0), groups), weight.size(1), kernelSize});
  const Value places = mergeAxes(mergeAxes(add(entries, 1), dims, dims), 0, dims);
  const Value spread = permute(gather(padAxis(flat, 3, 1, 0, 0), 3, places), {0, 3, 2, 4, 1});
  return regroup(mergeAxes(spread, 0, 3), 1, 1, taps);
}

/// [batch, steps..., groups * phases * channels] -> [batch, steps * phases..., groups * channels]
Value interleave(const Value& x, const std::vector<Phases>& axes, int64_t groups,
                 const Size& channels) {
  const int64_t dims = std::ssize(axes);
  // The batch joins the first spatial axis, to stay within the rank limit.
  Shape split{groups};
  Shape joined{x.size(0)};
  Ints order;
  for (int64_t i = 0; i < dims; ++i) {
    split.emplace_back(axes[i].count);
    joined.push_back(x.size(1 + i) * axes[i].count);
    order.insert(order.end(), {i, dims + 1 + i});
  }
  split.push_back(channels);
  joined.push_back(channels * groups);
  order.insert(order.end(), {dims, 2 * dims + 1});
  Value result = reshape(permute(regroup(mergeAxes(x, 0, 2), dims, 1, split), order), joined);
  for (int64_t i = 0; i < dims; ++i) {
    if (axes[i].length != result.size(1 + i))
      result = slice(result, 1 + i, axes[i].start, axes[i].length);
  }
  return result;
}

Value convolveByPhases(const Value& x, const Value& weight, Value bias, const Motions& motions,
                       const Ints& outputPadding, int64_t groups) {
  std::vector<Phases> axes;
  Motions plain;
  Size phases = 1;
  for (int64_t i = 0; i < std::ssize(motions); ++i) {
    const Size extent = weight.size(2 + i) * motions[i].dilation;
    if (!extent.isConstant() || extent.value() < 1 || extent.value() > kLargestExtent) {
      return makeError("the kernel needs a fixed size from 1 to {}", kLargestExtent);
    }
    axes.push_back(
        phasesOf(motions[i], weight.size(2 + i).value(), outputPadding[i], x.size(1 + i)));
    plain.push_back(axes.back().motion);
    phases = phases * axes.back().count;
  }
  if (!bias.isNone())
    bias = flatten(
        expand(reshape(bias, {groups, 1, weight.size(1)}), {groups, phases, weight.size(1)}));
  return interleave(convolve(x, weightOfPhases(weight, axes, groups), bias, plain, groups), axes,
                    groups, weight.size(1));
}

Status padAsNamed(const std::string& name, const Size& taps, Motion& motion) {
  if (name == "valid") return {};
  if (name != "same") return makeError(R"(padding must be "valid" or "same")");
  if (motion.stride != 1) return makeError(R"("same" padding needs stride 1)");
  const Size total = (taps - 1) * motion.dilation;
  if (!total.isConstant()) return makeError(R"("same" padding needs a kernel of fixed size)");
  motion.before = total.value() / 2;
  motion.after = total.value() - motion.before;
  return {};
}

Result<Motions> motionsOf(const Args& args, int64_t dims) {
  const Ints stride = Q8C_TRY(perAxis(args, "stride", dims, 1));
  const Ints dilation = Q8C_TRY(perAxis(args, "dilation", dims, 1));
  const bool isNamed = args.values("padding").empty();
  const Ints padding = isNamed ? Ints(dims) : Q8C_TRY(perAxis(args, "padding", dims, 0));
  Motions motions;
  for (int64_t i = 0; i < dims; ++i) {
    motions.push_back({stride[i], dilation[i], padding[i], padding[i]});
    if (isNamed)
      Q8C_TRY(padAsNamed(args.text("padding"), args["weight"].size(2 + i), motions.back()));
  }
  return motions;
}

Value lowerConvolution(const Args& args) {
  const Value& weight = args["weight"];
  const int64_t dims = weight.rank() - 2;
  const int64_t groups = args.integer("groups");
  if (dims < 1 || dims > 3)
    return makeError("the weight needs 3 to 5 axes, not {}", toString(weight.shape()));
  if (groups < 1) return makeError("there must be at least one group");
  if (!isFloat(weight.dtype()))
    return makeError("convolutions of integer tensors are not supported; convert them to float");
  const Motions motions = Q8C_TRY(motionsOf(args, dims));
  const bool isTransposed =
      args.takes("transposed") ? args.flag("transposed") : args.takes("output_padding");
  const Ints outputPadding =
      isTransposed ? Q8C_TRY(perAxis(args, "output_padding", dims, 0)) : Ints();
  return withChannelsLast(args.self(), dims, [&](const Value& x) {
    if (isTransposed)
      return convolveByPhases(x, weight, args["bias"], motions, outputPadding, groups);
    return convolve(x, moveAxis(weight, 1, dims + 1), args["bias"], motions, groups);
  });
}

/// [..., channels, height, width] -> [..., channels * taps, windows]
Value columnsOf(const Args& args, const Value& image) {
  if (image.error()) return image;
  if (image.rank() < 3) return makeError("expected an image with 3 or 4 axes");
  const Ints kernel = Q8C_TRY(perAxis(args, "kernel_size", 2, 1));
  const Motions motions = Q8C_TRY(motionsOf(args, 2));
  const int64_t first = image.rank() - 2;
  Value x = image;
  for (int64_t i = 1; i >= 0; --i) {
    const Motion& motion = motions[i];
    const Size count = floorDiv(motion.travel(x.size(first + i), kernel[i]), motion.stride) + 1;
    const Value taps =
        windowIndices(args.builder(), kernel[i], count, motion.dilation, motion.stride);
    x = gather(padAxis(x, first + i, motion.before, motion.after, 0), first + i, taps);
  }
  return mergeAxes(mergeAxes(transpose(x, first + 1, first + 2), first + 2, 2), first - 1, 3);
}

Value lowerCol2im(const Args& args) {
  const Value& columns = args.self();
  const Shape size = args.sizes("output_size");
  if (columns.rank() < 2 || size.size() != 2)
    return makeError("expected at least 2 axes, and 2 output sizes");
  const Ints kernel = Q8C_TRY(perAxis(args, "kernel_size", 2, 1));
  Shape shape = columns.shape();
  shape.pop_back();
  shape.back() = floorDiv(shape.back(), kernel[0] * kernel[1]);
  shape.insert(shape.end(), size.begin(), size.end());
  // Position 0 takes what falls on the padding.
  const Size count = elementCount(shape);
  const Value positions =
      columnsOf(args, reshape(args.builder().emit(IotaOp{1, count}, {}), shape));
  const Value sums = scatter(ScatterFn::Add, full(args.builder(), {count + 1}, 0, columns.dtype()),
                             positions, columns);
  return reshape(slice(sums, 0, 1, count), shape);
}

constexpr OpEntry kConvolutionOps[] = {
    {"conv1d(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=[1], int[1] "
     "padding=[0], int[1] dilation=[1], int groups=1) -> Tensor",
     lowerConvolution},
    {"conv2d(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=[1, 1], int[2] "
     "padding=[0, 0], int[2] dilation=[1, 1], int groups=1) -> Tensor",
     lowerConvolution},
    {"conv3d(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=[1, 1, 1], int[3] "
     "padding=[0, 0, 0], int[3] dilation=[1, 1, 1], int groups=1) -> Tensor",
     lowerConvolution},
    {"conv1d.padding(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=[1], str "
     "padding='valid', int[1] dilation=[1], int groups=1) -> Tensor",
     lowerConvolution},
    {"conv2d.padding(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=[1, 1], str "
     "padding='valid', int[2] dilation=[1, 1], int groups=1) -> Tensor",
     lowerConvolution},
    {"conv3d.padding(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=[1, 1, 1], str "
     "padding='valid', int[3] dilation=[1, 1, 1], int groups=1) -> Tensor",
     lowerConvolution},
    {"conv_transpose1d(Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=[1], int[1] "
     "padding=[0], int[1] output_padding=[0], int groups=1, int[1] dilation=[1]) -> Tensor",
     lowerConvolution},
    {"conv_transpose2d.input(Tensor input, Tensor weight, Tensor? bias=None, int[2] stride=[1, 1], "
     "int[2] padding=[0, 0], int[2] output_padding=[0, 0], int groups=1, int[2] dilation=[1, 1]) "
     "-> Tensor",
     lowerConvolution},
    {"conv_transpose3d.input(Tensor input, Tensor weight, Tensor? bias=None, int[3] stride=[1, 1, "
     "1], int[3] padding=[0, 0, 0], int[3] output_padding=[0, 0, 0], int groups=1, int[3] "
     "dilation=[1, 1, 1]) -> Tensor",
     lowerConvolution},
    {"convolution(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] "
     "dilation, bool transposed, int[] output_padding, int groups) -> Tensor",
     lowerConvolution},
    {"_convolution(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] "
     "dilation, bool transposed, int[] output_padding, int groups, bool benchmark, bool "
     "deterministic, bool cudnn_enabled, bool allow_tf32) -> Tensor",
     lowerConvolution},
    {"_convolution_mode(Tensor input, Tensor weight, Tensor? bias, int[] stride, str padding, "
     "int[] dilation, int groups) -> Tensor",
     lowerConvolution},
    {"im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride) -> "
     "Tensor",
     +[](const Args& args) { return columnsOf(args, args.self()); }},
    {"col2im(Tensor self, SymInt[2] output_size, int[2] kernel_size, int[2] dilation, int[2] "
     "padding, int[2] stride) -> Tensor",
     lowerCol2im},
};

}  // namespace

Value convolveBack(const Value& result, const Value& weight, const ConvOp& conv,
                   const Shape& image) {
  Motions motions;
  Ints longest;
  for (size_t axis = 0; axis < 2; ++axis) {
    motions.push_back(
        {conv.sliding.stride[axis], conv.sliding.dilation[axis], conv.sliding.padding[axis], 0});
    longest.push_back(conv.sliding.stride[axis] - 1);
  }
  const Value spread =
      convolveByPhases(result, moveAxis(weight, 3, 1), {}, motions, longest, conv.groups);
  return slice(slice(spread, 1, 0, image[1]), 2, 0, image[2]);
}

OpTable convolutionOps() { return kConvolutionOps; }

}  // namespace q8c::importer
