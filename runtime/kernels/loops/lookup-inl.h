#pragma once

#include "runtime/kernels/loops/vectors-inl.h"

// Tables of 256 bytes, by shuffles.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

using TableTag = hn::CappedTag<int8_t, 64>;
using TableVec = hn::Vec<TableTag>;

#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR

/// A shuffle reads 16 entries, and gives zero for a negative index. An index that goes down by 16
/// at a time thus meets each part of its half up to its own, and those hold differences.
class ByteTable {
 public:
  HWY_INLINE explicit ByteTable(const int8_t* entries) {
    for (ptrdiff_t part = 0; part < ptrdiff_t{2} * kParts; ++part) {
      parts_[part] = hn::LoadDup128(TableTag(), entries + part * 16);
      if (part % kParts > 0)
        parts_[part] = hn::Xor(parts_[part], hn::LoadDup128(TableTag(), entries + (part - 1) * 16));
    }
  }

  HWY_INLINE TableVec operator()(TableVec levels) const {
    const TableTag tag;
    TableVec places[] = {hn::Xor(levels, hn::SignBit(tag)), levels};
    TableVec found[] = {hn::Zero(tag), hn::Zero(tag)};
    unrolled<kParts>([&](int part) Q8C_VECTOR_LAMBDA {
      unrolled<2>([&](int half) Q8C_VECTOR_LAMBDA {
        found[half] = hn::Xor(found[half],
                              hn::TableLookupBytesOr0(parts_[half * kParts + part], places[half]));
        places[half] = hn::SaturatedSub(places[half], hn::Set(tag, 16));
      });
    });
    return hn::Xor(found[0], found[1]);
  }

 private:
  static constexpr int kParts = 8;
  TableVec parts_[2 * kParts];
};

#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR

/// An instruction reads 64 entries, and passes over an index beyond them.
class ByteTable {
 public:
  HWY_INLINE explicit ByteTable(const int8_t* entries)
      : parts_{vld1q_s8_x4(entries), vld1q_s8_x4(entries + 64), vld1q_s8_x4(entries + 128),
               vld1q_s8_x4(entries + 192)} {}

  HWY_INLINE TableVec operator()(TableVec levels) const {
    const auto placeIn = [&](int part) Q8C_VECTOR_LAMBDA {
      return vaddq_u8(vreinterpretq_u8_s8(levels.raw),
                      vdupq_n_u8(static_cast<uint8_t>(128 - 64 * part)));
    };
    const int8x16_t low = vqtbx4q_s8(vqtbl4q_s8(parts_[0], placeIn(0)), parts_[1], placeIn(1));
    const int8x16_t high = vqtbx4q_s8(vqtbl4q_s8(parts_[2], placeIn(2)), parts_[3], placeIn(3));
    return TableVec(vorrq_s8(low, high));
  }

 private:
  int8x16x4_t parts_[4];
};

#else

struct ByteTable {
  HWY_INLINE explicit ByteTable(const int8_t* entries) : entryOfZero(entries - INT8_MIN) {}
  HWY_INLINE TableVec operator()(TableVec levels) const {
    return hn::Set(TableTag(), entryOfZero[hn::GetLane(levels)]);
  }

  const int8_t* entryOfZero;
};

#endif

inline void lookUp(const void* const* inputs, void* result, int64_t count,
                   const MapParams& /*params*/) {
  const TableTag tag;
  constexpr auto kBytes = static_cast<int64_t>(hn::MaxLanes(tag));
  const ByteTable table(static_cast<const int8_t*>(inputs[1]));
  const auto* levels = static_cast<const int8_t*>(inputs[0]);
  for (int64_t i = 0; i < count; i += kBytes) {
    const int64_t some = std::min(kBytes, count - i);
    storeSome(table(loadSome(tag, levels + i, some)), tag, static_cast<int8_t*>(result) + i, some);
  }
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
