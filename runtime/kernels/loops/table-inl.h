#pragma once

#include "runtime/kernels/loops/caches-inl.h"
#include "runtime/kernels/loops/chain-inl.h"
#include "runtime/kernels/loops/depthwise-inl.h"
#include "runtime/kernels/loops/dynamic-inl.h"
#include "runtime/kernels/loops/elementwise-inl.h"
#include "runtime/kernels/loops/folds-inl.h"
#include "runtime/kernels/loops/lookup-inl.h"
#include "runtime/kernels/loops/panels-inl.h"
#include "runtime/kernels/loops/pixels-inl.h"
#include "runtime/kernels/loops/requantize-inl.h"
#include "runtime/kernels/loops/rows-inl.h"
#include "runtime/kernels/loops/scores-inl.h"
#include "runtime/kernels/loops/sliding.h"
#include "runtime/kernels/loops/symmetric-inl.h"
#include "runtime/kernels/loops/winograd-inl.h"

namespace q8c::kernels::HWY_NAMESPACE {

/// The portable loops as compiled for this target, with the products that it writes for itself.
constexpr Loops makeLoops(const Products& products, const BlockLoops& blocks = {}) {
  return {
    .unary = findUnary, .binary = findBinary, .compare = findCompare, .where = findWhere,
    .cast = findCast, .clamp = scaleLoop<float>, .quantize = scaleLoop<int8_t>,
    .quantizeAndMeasure = findQuantizeAndMeasure, .lookUp = lookUp, .dequantize = dequantizeLoop,
    .dequantizeRow = dequantizeRow, .q8Add = findQ8Binary<BinaryFn::Add>,
    .q8Mul = findQ8Binary<BinaryFn::Mul>, .chain = findChain, .finish = findFinish,
    .fold = findFold, .sumInt8Rows = sumInt8Rows, .softmax = softmax, .layerNorm = layerNorm,
    .extent = extent, .quantizeRows = findQuantizeRows, .quantizeColumns = findQuantizeColumns,
    .roundColumns = roundColumns, .weighScores = findWeighScores, .interleave = interleave,
    .maxOfWindows = maxOfWindows, .stage = findStage, .products = products,
    .transposeWords = transposeWords, .packRows = findPackRows, .slab = findSlab,
    .depthwise = depthwise,
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
    .sliding = findSlidingLoop,
#else
    .sliding = nullptr,
#endif
    .quads = {}, .winograd2 = {winogradInput<Winograd2>, winogradOutput<Winograd2>},
    .winograd4 = {winogradInput<Winograd4>, winogradOutput<Winograd4>}, .roundBlocks = roundBlocks,
    .blocks = blocks, .packRow = packRow, .scoreKeys = scoreKeys, .softmaxOfTerms = softmaxOfTerms,
    .mixValues = mixValues
  };
}

}  // namespace q8c::kernels::HWY_NAMESPACE
