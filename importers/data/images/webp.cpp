#include <webp/demux.h>

#include "importers/data/images/image_files.h"

namespace q8c {

Result<Tensor> decodeWebp(std::string_view bytes) {
  const Error damaged =
      makeError("cannot read this WebP, which is damaged or cut short; replace or remove it");
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data.bytes, data.size, &width, &height) == 0) return damaged;
  Tensor image = Q8C_TRY(allocateImage(height, width));

  // It takes still images too, and gives RGBA that is not premultiplied.
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  uint8_t* rgba = nullptr;
  int timestamp = 0;
  if (!decoder || WebPAnimDecoderGetInfo(decoder.get(), &canvas) == 0 ||
      image.dims != Dims{canvas.canvas_height, canvas.canvas_width, 3} ||
      WebPAnimDecoderGetNext(decoder.get(), &rgba, &timestamp) == 0) {
    return damaged;
  }
  uint8_t* rgb = image.mutableValues<uint8_t>().data();
  for (int64_t pixel = 0; pixel < image.dims.product(0, 2); ++pixel)
    std::copy_n(rgba + 4 * pixel, 3, rgb + 3 * pixel);
  return image;
}

}  // namespace q8c
