#pragma once

#include "runtime/kernels/loops/blocks-inl.h"
#include "runtime/kernels/loops/quads-inl.h"
#include "runtime/kernels/loops/tiles-inl.h"

namespace q8c::kernels::HWY_NAMESPACE {

/// Adds the integer products of VNNI, at any vector width, in tiles of 6 rows by `Panels` panels.
template <class Bytes, class Int16s, int Panels>
constexpr Loops withVnni(Loops loops) {
  constexpr int kVectors = Panels * kVectorsPerPanel;
  loops.products.panelsAtOnce = Panels;
  loops.products.int16s = multiplyPanels<SingleWords<Int16s, int16_t, kVectors>>;
  loops.products.narrowInt16s = nullptr;
  useForBytes<SingleWords<Bytes, int8_t, kVectors>>(loops.products);
  loops.quads = quadLoopsOf<Bytes>();
  loops.blocks = blockLoopsOf<Bytes, 128>();
  return loops;
}

}  // namespace q8c::kernels::HWY_NAMESPACE
