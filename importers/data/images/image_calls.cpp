#include "importers/data/images/image_calls.h"

#include "importers/data/images/image_files.h"
#include "importers/data/images/image_resizing.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

/// How a model takes images.
struct ImageInput {
  TensorType type;
  bool channelsLast;
  int64_t channels;

  [[nodiscard]] bool hasBatch() const { return type.rank() == 4; }

  [[nodiscard]] Dims dimsFor(int64_t batch, const Dims& image) const {
    const Dims one = channelsLast ? image : Dims{image[2], image[0], image[1]};
    return hasBatch() ? Dims{batch, one[0], one[1], one[2]} : one;
  }
};

Result<ImageInput> imageInputOf(const Signature& signature, const ImageOptions& options) {
  if (signature.inputs.size() != 1) {
    return makeError("images suit a model with one input, but this has {}; give an .npz",
                     signature.inputs.size());
  }
  const auto& [name, type] = signature.inputs[0];
  const auto isChannels = [&type = type](int fromEnd) {
    const Size& size = type.shape[type.rank() - fromEnd];
    return size == 1 || size == 3;
  };
  if ((type.rank() != 3 && type.rank() != 4) || !(isChannels(3) || isChannels(1)) ||
      !(isFloat(type.dtype) || type.dtype == DType::Uint8)) {
    return makeError(
        "input '{}' is {}, but images need float32 or uint8 with 1 or 3 channels, as in "
        "[1, 3, 224, 224]; give an .npz",
        name, type.str());
  }
  const bool channelsLast = !isChannels(3);
  const int64_t channels = type.shape[type.rank() - (channelsLast ? 1 : 3)].value();
  const auto numbers = std::max(std::ssize(options.mean), std::ssize(options.deviation));
  if (numbers > 0 && !isFloat(type.dtype)) {
    return optionError("input '{}' takes bytes, so leave out `mean` and `std`", name);
  }
  if (numbers > channels) {
    return optionError("input '{}' has one channel, so give `mean` and `std` one number", name);
  }
  return ImageInput{type, channelsLast, channels};
}

/// Pillow's convert("L").
Tensor toGrey(const Tensor& image) {
  Tensor grey(DType::Uint8, {image.dims[0], image.dims[1], 1});
  const uint8_t* rgb = image.values<uint8_t>().data();
  for (uint8_t& level : grey.mutableValues<uint8_t>()) {
    level = static_cast<uint8_t>((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16);
    rgb += 3;
  }
  return grey;
}

/// Options that give images the size of the export's example. A square gets ImageNet's border.
std::string suggestSize(const ImageInput& input) {
  const Dims example = input.type.exampleDims();
  const int axis = example.rank() - (input.channelsLast ? 3 : 2);
  const int64_t height = example[axis];
  const bool isSquare = height == example[axis + 1];
  const std::string size =
      isSquare ? std::to_string(height) : fmt::format("{}x{}", height, example[axis + 1]);
  return spellOption("resize", isSquare ? std::to_string(height * 256 / 224) : size) + " " +
         spellOption("crop", size);
}

Status checkSize(const ImageInput& input, int64_t batch, const Dims& image,
                 const Signature& signature, const ImageOptions& options) {
  const std::array given{TensorView{input.type.dtype, input.dimsFor(batch, image)}};
  const Result<Bindings> fit = signature.bind(given);
  if (fit.ok()) return {};
  return makeError("is {}x{} pixels{}: {}; choose the size as in {}", image[0], image[1],
                   options.isEmpty() ? "" : " after " + options.describe(), fit.error().message,
                   suggestSize(input));
}

/// Writes an image in the input's layout, with each byte as `convert(byte, channel)`.
template <class T, class Convert>
void store(const Tensor& image, const ImageInput& input, std::span<T> out, const Convert& convert) {
  const std::span<const uint8_t> bytes = image.values<uint8_t>();
  const int64_t pixels = image.dims.product(0, 2);
  for (int64_t channel = 0; channel < input.channels; ++channel) {
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const int64_t from = pixel * input.channels + channel;
      out[input.channelsLast ? from : channel * pixels + pixel] = convert(bytes[from], channel);
    }
  }
}

/// Repeats the images until there are `batch` of them.
Tensor toBatch(const std::vector<Tensor>& images, int64_t batch, const ImageInput& input,
               const ImageOptions& options) {
  const auto entry = [](const std::vector<float>& values, int64_t channel, float absent) {
    return values.empty() ? absent : values[values.size() == 1 ? 0 : channel];
  };
  const auto normalize = [&](uint8_t byte, int64_t channel) {
    return (static_cast<float>(byte) / 255 - entry(options.mean, channel, 0)) /
           entry(options.deviation, channel, 1);
  };
  Tensor tensor(input.type.dtype, input.dimsFor(batch, images[0].dims));
  for (int64_t sample = 0; sample < batch; ++sample) {
    const Tensor& image = images[sample % images.size()];
    const int64_t first = sample * image.elements();
    if (isFloat(tensor.dtype)) {
      store(image, input, tensor.mutableValues<float>().subspan(first), normalize);
    } else {
      store(image, input, tensor.mutableValues<uint8_t>().subspan(first),
            [](uint8_t byte, int64_t /*channel*/) { return byte; });
    }
  }
  return tensor;
}

}  // namespace

Result<CallGroup> readImageCall(std::span<const std::string> files, const Signature& signature,
                                const DataLimits& limits) {
  const ImageOptions& options = limits.images;
  const ImageInput input = Q8C_TRY(imageInputOf(signature, options).within(files[0]));
  const Size batchSize = input.hasBatch() ? input.type.shape[0] : 1;
  const int64_t least = std::max<int64_t>(batchSize.range().min, 1);
  const int64_t most = std::max(std::min(limits.batch, batchSize.range().max), least);

  std::vector<Tensor> images;
  for (const std::string& file : files.first(std::min<int64_t>(std::ssize(files), most))) {
    Tensor image = Q8C_TRY(readImage(file));
    if (input.channels == 1) image = toGrey(image);
    const Dims dims = dimsAfterResizing(image.dims, options);
    if (!images.empty() && dims != images[0].dims) break;
    Q8C_TRY(checkSize(input, least, dims, signature, options).within(file));
    images.push_back(resizeAndCrop(image, options));
  }
  const int64_t batch = std::max<int64_t>(std::ssize(images), least);
  return CallGroup{.joining = CallGroup::Joining::BatchAxis,
                   .calls = {{toBatch(images, batch, input, options)}},
                   .samples = std::ssize(images),
                   .padding = batch - std::ssize(images),
                   .outputAxes = batchAxesOf(signature.outputs, batchSize)};
}

}  // namespace q8c
