#pragma once

#include "runtime/kernels/loops/stores-inl.h"

// Depthwise convolution with an instruction that adds four products of bytes to a sum, which
// `Bytes::accumulate` stands for. Interleaving scatters the channels within each 16 bytes of four
// vectors, and ResultStore::packBlocks gathers them back, so nothing crosses those blocks.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

constexpr int64_t kBandChannels = kGroupLanes;
constexpr int64_t kBandBytes = kBandChannels * kWordBytes;
/// As many as leave half of the registers free: AVX2 has 16 of them, and the others 32.
constexpr int kBandPixels = HWY_TARGET == HWY_AVX2 ? 1 : 2;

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
  const GroupVec flip = hn::Set(tag, kByteFlip);
  const auto pad = [&](int64_t first, int64_t end) Q8C_VECTOR_LAMBDA {
    for (int64_t x = first; x < end; ++x) {
      unrolled<kGroupVectors>([&](int i) Q8C_VECTOR_LAMBDA { store(x, i, hn::Xor(zero, flip)); });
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
      bytes[i] = hn::Xor(load(from[i] + (x - row.left) * steps[i]), flip);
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

/// Computes one band a few pixels at a time. An odd last one is computed twice.
template <class Bytes, int Rows, class Store>
HWY_INLINE void convolveBand(const QuadRow& row, const std::byte* band, int8_t* result,
                             Store store) {
  constexpr int kOutputs = kBandPixels * Rows;
  const ResultStore<int8_t> packer(row.range);
  const int64_t nextTaps = row.quads * row.tapColumns * kBandBytes;
  for (int64_t pixel = 0; pixel < row.pixels; pixel += kBandPixels) {
    const int64_t second = pixel + 1 < row.pixels ? 1 : 0;
    const int64_t apart = second * row.pixelStep * kBandBytes;
    FloatVec sums[kOutputs][kGroupVectors];
    unrolled<kOutputs>([&](int output) Q8C_VECTOR_LAMBDA {
      unrolled<kGroupVectors>([&](int i)
                                  Q8C_VECTOR_LAMBDA { sums[output][i] = loadOfBand(band, i); });
    });
    const std::byte* taps = band + 3 * kBandBytes;
    const std::byte* words = row.scratch + pixel * row.pixelStep * kBandBytes;
    for (int64_t x = 0; taps != band + 3 * kBandBytes + nextTaps; taps += kBandBytes) {
      const std::byte* column = words + x * row.tapColumnStep * kBandBytes;
      unrolled<kGroupVectors>([&](int i) Q8C_VECTOR_LAMBDA {
        const FloatVec pixels[] = {loadOfBand(column, i), loadOfBand(column + apart, i)};
        unrolled<kOutputs>([&](int output) Q8C_VECTOR_LAMBDA {
          const FloatVec weights = loadOfBand(taps + output / kBandPixels * nextTaps, i);
          sums[output][i] =
              Bytes::accumulate(pixels[output % kBandPixels], weights, sums[output][i]);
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
    unrolled<kOutputs>([&](int output) Q8C_VECTOR_LAMBDA {
      FloatVec x[kGroupVectors];
      unrolled<kGroupVectors>([&](int i) Q8C_VECTOR_LAMBDA {
        x[i] = fused(hn::ConvertTo(FloatTag(), hn::BitCast(IntTag(), sums[output][i])),
                     multipliers[i], biases[i]);
      });
      const int64_t place =
          output / kBandPixels * row.pixels + pixel + output % kBandPixels * second;
      store(packer.packBlocks(x), result + place * row.channels);
    });
  }
}

/// Each band has `channels` of them.
template <class Bytes>
HWY_INLINE void convolveBands(const QuadRow& row, int64_t channels) {
  const auto load = [&](const int8_t* from)
                        Q8C_VECTOR_LAMBDA { return loadSome(GroupTag(), from, channels); };
  const auto store = [&](GroupVec levels, int8_t* to)
                         Q8C_VECTOR_LAMBDA { storeSome(levels, GroupTag(), to, channels); };
  for (int64_t index = 0; index * kBandChannels < row.channels; ++index) {
    const int64_t channel = startOfBand(index, kBandChannels, row.channels);
    const std::byte* band = row.bands + index * row.bandBytes;
    for (int64_t quad = 0; quad < row.quads; ++quad) {
      interleaveQuad(row, row.rows + 4 * quad, channel,
                     row.scratch + quad * row.paddedWidth * kBandBytes, load);
    }
    if (row.isPair) {
      convolveBand<Bytes, 2>(row, band, row.result + channel, store);
    } else {
      convolveBand<Bytes, 1>(row, band, row.result + channel, store);
    }
  }
}

template <class Bytes>
void convolveQuads(const QuadRow& given) {
  // Stores of int8 may alias anything, so only a copy can stay in registers.
  const QuadRow row = given;
  if (row.channels >= kBandChannels) return convolveBands<Bytes>(row, kBandChannels);
  convolveBands<Bytes>(row, row.channels);
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace q8c::kernels::HWY_NAMESPACE {

template <class Bytes>
constexpr QuadLoops quadLoopsOf() {
  return {convolveQuads<Bytes>, placeInBand, kBandChannels};
}

}  // namespace q8c::kernels::HWY_NAMESPACE
