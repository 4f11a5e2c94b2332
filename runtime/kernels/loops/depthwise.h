#pragma once

#include <array>
#include <span>

#include "runtime/kernels/loops/products.h"

// The interface between the drivers of depthwise convolutions and their loops.
namespace q8c::kernels {

/// Copies `channels` of each pixel, less the zero point, to dense pixels of kPanelColumns floats.
using SlabLoop = void (*)(const void* pixels, int64_t count, int64_t stride, int64_t channels,
                          int32_t zeroPoint, float* slab);

/// The loop computes whole groups of up to this many pixels, so its buffers need that slack.
constexpr int64_t kDepthwisePixels = 8;

/// Images of 224 pixels halve to multiples of 7.
constexpr int64_t depthwiseGroupFor(int64_t pixels, int64_t pixelStep) {
  return pixels % 7 == 0 && pixelStep <= 2 ? 7 : kDepthwisePixels;
}

/// One output row of a panel in floats. Pixels, weights and sums are lines of kPanelColumns.
struct DepthwiseRow {
  const float* slab;
  int64_t pixels;
  /// In lines.
  int64_t pixelStep;
  /// A line for each tap, and where in the slab the tap lies for the first pixel, in floats.
  const float* weights;
  std::span<const int64_t> taps;
  float* sums;
};

constexpr int64_t kMaxSlidingSide = 7;

/// The sums of one output row of a square window of odd side, for bands of kPanelColumns channels.
/// It goes along the image's columns and multiplies pairs of int16: each two rows of a column, and
/// of the last row each two columns.
struct SlidingRow {
  /// Of int8, or of int16 without a zero point. Padding is a row of the zero point.
  std::array<const std::byte*, kMaxSlidingSide> rows;
  int32_t zeroPoint;
  int64_t left;
  int64_t width;
  int64_t channels;
  int64_t pixels;
  int64_t firstChannel;
  int64_t bands;
  /// For each band: slidingLines() lines, and a line for each pixel.
  const std::byte* weights;
  std::byte* sums;
};
using SlidingLoop = void (*)(const SlidingRow& row);

/// The lines are [column][pair of rows], and then the last row's pairs of columns, of which the
/// first has only its second.
constexpr int64_t slidingLines(int64_t side) { return (side * side + 1) / 2; }

/// Where a channel's word lies in such a line.
constexpr int64_t slidingPlaceOf(int64_t channel) {
  return channel % 8 / 4 * 8 + channel / 8 * 4 + channel % 4;
}

/// One or two output rows of a depthwise convolution from int8 to int8. Four rows of the window
/// make a quad, whose bytes form one word for each channel and column.
struct QuadRow {
  /// The window's rows in the image, in whole quads. Padding is null.
  const int8_t* const* rows;
  int64_t quads;
  int64_t channels;
  int64_t left;
  int64_t width;
  int64_t paddedWidth;
  int32_t zeroPoint;
  /// For each band: the sums' starts, the multipliers, the biases, and the taps [quad][column].
  /// Those of a pair's second row follow.
  const std::byte* bands;
  int64_t bandBytes;
  int64_t tapColumns;
  int64_t tapColumnStep;
  int64_t pixels;
  int64_t pixelStep;
  ResultRange range;
  int8_t* result;
  /// Whether to write the next row too, whose window starts one row further down the same quads.
  bool isPair;
  /// QuadLoops::lineBytes() for each quad and padded column.
  std::byte* scratch;
};

/// The last band overlaps the one before, so that it is whole if any is.
constexpr int64_t startOfBand(int64_t band, int64_t bandChannels, int64_t channels) {
  return std::max<int64_t>(std::min(band * bandChannels, channels - bandChannels), 0);
}

struct QuadLoops {
  void (*convolve)(const QuadRow& row) = nullptr;
  /// Where a channel's word lies in its band.
  int64_t (*placeOf)(int64_t channel) = nullptr;
  /// It works on bands of as many channels as a vector has bytes.
  int64_t bandChannels = 0;

  /// A word for each channel of a band.
  [[nodiscard]] int64_t lineBytes() const { return bandChannels * kWordBytes; }
};

}  // namespace q8c::kernels
