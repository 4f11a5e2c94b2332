#pragma once

#include "runtime/kernels/loops/stores-inl.h"

// Depthwise convolution with an instruction that adds four products of bytes to a sum, which
// `Words::accumulate` stands for. Interleaving scatters the channels within each 16 bytes of four
// vectors, and ResultStore::packBlocks gathers them back, so nothing crosses those blocks.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

static_assert(kGroupLanes == kBandChannels);

inline int64_t placeInBand(int64_t channel) {
  return channel % 16 / 4 * kLanes + channel / 16 * 4 + channel % 4;
}

HWY_INLINE FloatVec loadOfBand(const std::byte* band, int vector) {
  return hn::Load(FloatTag(), reinterpret_cast<const float*>(band) + vector * kLanes);
}

/// Writes the words of one quad and band, with the padding. Load(pointer) gives a band's levels.
template <class Load>
HWY_INLINE void interleaveQuad(const QuadRow& row, const int8_t* const* rows, int64_t channel,
                               std::byte* words, Load load) {
  const GroupTag tag;
  const hn::Repartition<int16_t, GroupTag> pairs;
  const auto store = [&](int64_t x, int vector, auto value) Q8C_VECTOR_LAMBDA {
    hn::Store(hn::BitCast(tag, value), tag,
              reinterpret_cast<int8_t*>(words + x * kBandBytes) + vector * kGroupLanes);
  };
  const GroupVec zero = hn::Set(tag, static_cast<int8_t>(row.zeroPoint));
  const auto pad = [&](int64_t first, int64_t end) Q8C_VECTOR_LAMBDA {
    for (int64_t x = first; x < end; ++x) {
      unrolled<kGroupVectors>(
          [&](int i) Q8C_VECTOR_LAMBDA { store(x, i, hn::Xor(zero, hn::SignBit(tag))); });
    }
  };
  pad(0, row.left);
  pad(row.left + row.width, row.paddedWidth);

  alignas(kBandChannels) int8_t padding[kBandChannels];
  hn::Store(zero, tag, padding);
  const int8_t* from[4];
  int64_t steps[4];
  unrolled<4>([&](int i) Q8C_VECTOR_LAMBDA {
    from[i] = rows[i] != nullptr ? rows[i] + channel : padding;
    steps[i] = rows[i] != nullptr ? row.channels : 0;
  });
  for (int64_t x = row.left; x < row.left + row.width; ++x) {
    GroupVec bytes[4];
    unrolled<4>([&](int i) Q8C_VECTOR_LAMBDA {
      bytes[i] = hn::Xor(load(from[i] + (x - row.left) * steps[i]), hn::SignBit(tag));
    });
    const auto lowAbove = hn::BitCast(pairs, hn::InterleaveLower(tag, bytes[0], bytes[1]));
    const auto lowBelow = hn::BitCast(pairs, hn::InterleaveLower(tag, bytes[2], bytes[3]));
    const auto highAbove = hn::BitCast(pairs, hn::InterleaveUpper(tag, bytes[0], bytes[1]));
    const auto highBelow = hn::BitCast(pairs, hn::InterleaveUpper(tag, bytes[2], bytes[3]));
    store(x, 0, hn::InterleaveLower(pairs, lowAbove, lowBelow));
    store(x, 1, hn::InterleaveUpper(pairs, lowAbove, lowBelow));
    store(x, 2, hn::InterleaveLower(pairs, highAbove, highBelow));
    store(x, 3, hn::InterleaveUpper(pairs, highAbove, highBelow));
  }
}

/// Computes one band two pixels at a time. An odd last one is computed twice.
template <class Words, int Rows>
HWY_INLINE void convolveBand(const QuadRow& row, const std::byte* band, int8_t* result,
                             int64_t channels) {
  const ResultStore<int8_t> store(row.range);
  const auto mask = hn::FirstN(GroupTag(), channels);
  const int64_t nextTaps = row.quads * row.tapColumns * kBandBytes;
  for (int64_t pixel = 0; pixel < row.pixels; pixel += 2) {
    const int64_t second = pixel + 1 < row.pixels ? 1 : 0;
    const int64_t apart = second * row.pixelStep * kBandBytes;
    FloatVec sums[2 * Rows][kGroupVectors];
    unrolled<2 * Rows>([&](int output) Q8C_VECTOR_LAMBDA {
      unrolled<kGroupVectors>([&](int i)
                                  Q8C_VECTOR_LAMBDA { sums[output][i] = loadOfBand(band, i); });
    });
    const std::byte* taps = band + 3 * kBandBytes;
    const std::byte* words = row.scratch + pixel * row.pixelStep * kBandBytes;
    for (int64_t x = 0; taps != band + 3 * kBandBytes + nextTaps; taps += kBandBytes) {
      const std::byte* column = words + x * row.tapColumnStep * kBandBytes;
      unrolled<kGroupVectors>([&](int i) Q8C_VECTOR_LAMBDA {
        const FloatVec pixels[] = {loadOfBand(column, i), loadOfBand(column + apart, i)};
        unrolled<2 * Rows>([&](int output) Q8C_VECTOR_LAMBDA {
          const FloatVec weights = loadOfBand(taps + output / 2 * nextTaps, i);
          sums[output][i].raw =
              Words::accumulate(pixels[output % 2].raw, weights.raw, sums[output][i].raw);
        });
      });
      if (++x == row.tapColumns) {
        x = 0;
        words += row.paddedWidth * kBandBytes;
      }
    }
    FloatVec multipliers[kGroupVectors];
    FloatVec biases[kGroupVectors];
    unrolled<kGroupVectors>([&](int i) Q8C_VECTOR_LAMBDA {
      multipliers[i] = loadOfBand(band + kBandBytes, i);
      biases[i] = loadOfBand(band + 2 * kBandBytes, i);
    });
    unrolled<2 * Rows>([&](int output) Q8C_VECTOR_LAMBDA {
      FloatVec x[kGroupVectors];
      unrolled<kGroupVectors>([&](int i) Q8C_VECTOR_LAMBDA {
        x[i] = fused(hn::ConvertTo(FloatTag(), hn::BitCast(IntTag(), sums[output][i])),
                     multipliers[i], biases[i]);
      });
      const int64_t place = output / 2 * row.pixels + pixel + output % 2 * second;
      hn::BlendedStore(store.packBlocks(x), mask, GroupTag(), result + place * row.channels);
    });
  }
}

template <class Words>
void convolveQuads(const QuadRow& given) {
  // Stores of int8 may alias anything, so only a copy can stay in registers.
  const QuadRow row = given;
  const GroupTag tag;
  const std::byte* band = row.bands;
  for (int64_t channel = 0; channel < row.channels; channel += kBandChannels) {
    const int64_t channels = std::min(kBandChannels, row.channels - channel);
    for (int64_t quad = 0; quad < row.quads; ++quad) {
      std::byte* words = row.scratch + quad * row.paddedWidth * kBandBytes;
      if (channels == kBandChannels) {
        interleaveQuad(row, row.rows + 4 * quad, channel, words,
                       [&](const int8_t* from) Q8C_VECTOR_LAMBDA { return hn::LoadU(tag, from); });
      } else {
        interleaveQuad(row, row.rows + 4 * quad, channel, words,
                       [&](const int8_t* from) Q8C_VECTOR_LAMBDA {
                         return hn::MaskedLoad(hn::FirstN(tag, channels), tag, from);
                       });
      }
    }
    if (row.isPair) {
      convolveBand<Words, 2>(row, band, row.result + channel, channels);
    } else {
      convolveBand<Words, 1>(row, band, row.result + channel, channels);
    }
    band += row.bandBytes;
  }
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
