#pragma once

#include "runtime/kernels/loops/vectors-inl.h"

// Products of bytes on a unit such as AMX, with eight tiles of 16 rows of 64 bytes. Sixteen lines
// of a panel are a tile as they lie. `Unit` has these static functions:
//   prepare()                  before any of the others
//   load<Tile>(from, stride)   and store<Tile>(to, stride)
//   multiply<Sums, A, B>()     adds the product of rows and lines to the sums
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

/// Tiles 0 to 3 hold two by two tiles of sums, 4 and 5 their rows, and 6 and 7 their lines.
template <class Unit>
class UnitProduct {
 public:
  static constexpr int64_t kSide = 16;

  HWY_INLINE explicit UnitProduct(const PanelProduct& product)
      : product_(product),
        panels_((product.columns + kPanelColumns - 1) / kPanelColumns),
        stepsPerRun_((product.runs.words + kSide - 1) / kSide),
        fetch_(product.fetch),
        fetchLines_(panels_ * kSide / ((product.rowCount + kRows - 1) / kRows) + 1) {}

  void run(FinishLoop finish, int64_t resultWidth) {
    Unit::prepare();
    const int64_t steps = stepsPerRun_ * product_.runs.outerCount * product_.runs.innerCount;
    PanelResult part = *product_.result;
    part.sums = sums_;
    part.sumPanelBytes = sizeof(sums_[0]);
    for (int64_t row = 0; row < product_.rowCount; row += kRows) {
      part.rows = std::min(kRows, product_.rowCount - row);
      startSums(row, part.rows);
      for (int64_t step = 0; step < steps; step += kSteps)
        multiplySteps(row, part.rows, step, std::min(kSteps, steps - step));
      finish(part);
      if (row + kRows >= product_.rowCount) break;
      part.result = static_cast<std::byte*>(part.result) + kRows * part.resultStride * resultWidth;
      if (part.rowScales != nullptr) part.rowScales += kRows;
    }
  }

 private:
  static constexpr int64_t kRows = 2 * kSide;
  /// The rows of this many steps stay in the first cache while all panels pass.
  static constexpr int64_t kSteps = 16;

  /// Sixteen words of depth.
  struct Step {
    int64_t lineOffset;
    const std::byte* rows[2];
    int64_t rowStrides[2];
  };

  HWY_INLINE void startSums(int64_t firstRow, int64_t rows) {
    for (int64_t column = 0; column < panels_ * kPanelColumns; column += kLanes) {
      const int64_t panel = column / kPanelColumns;
      const std::byte* line = product_.panel + panel * product_.panelBytes - kPanelLineBytes;
      const IntVec totals =
          hn::Load(IntTag(), reinterpret_cast<const int32_t*>(line) + column % kPanelColumns);
      for (int64_t row = 0; row < rows; ++row) {
        const int32_t offset =
            product_.rowOffsets != nullptr ? product_.rowOffsets[firstRow + row] : product_.offset;
        hn::Store(totals * splatInt(-offset), IntTag(), &sums_[panel][row][column % kPanelColumns]);
      }
    }
  }

  static HWY_INLINE bool fillTileEvenly(const std::byte* const* rows, int64_t count) {
    if (count < kSide) return false;
    bool isEven = true;
    for (int64_t row = 2; row < kSide; ++row)
      isEven &= rows[row] - rows[row - 1] == rows[1] - rows[0];
    return isEven;
  }

  /// Rows are read in place where they can be. A run's last step reaches back over the one before,
  /// with zeros for the words that are done, so that no line lies beyond the panel.
  HWY_INLINE void locateSteps(int half, const std::byte* const* rows, int64_t rowCount,
                              int64_t first, int64_t count) {
    const Runs& runs = product_.runs;
    const bool isEven = fillTileEvenly(rows, rowCount);
    int64_t run = first / stepsPerRun_;
    int64_t next = first % stepsPerRun_ * kSide;
    int64_t start = runs.startOf(run);
    for (int64_t i = 0; i < count; ++i, next += kSide) {
      if (next >= runs.words) {
        next = 0;
        start = runs.startOf(++run);
      }
      const int64_t word = std::min(next, runs.words - kSide);
      const int64_t offset = start + word * kWordBytes;
      Step& step = steps_[i];
      step.lineOffset = (run * runs.words + word) * kPanelLineBytes;
      if (isEven && word == next) {
        step.rows[half] = rows[0] + offset;
        step.rowStrides[half] = rows[1] - rows[0];
        continue;
      }
      for (int64_t lane = 0; lane < kSide; lane += kLanes) {
        const auto isDone = hn::Iota(IntTag(), lane) < splatInt(static_cast<int32_t>(next - word));
        for (int64_t row = 0; row < std::min(rowCount, kSide); ++row) {
          IntVec words;
          std::memcpy(&words.raw, rows[row] + offset + lane * kWordBytes, sizeof(words));
          hn::Store(hn::IfThenZeroElse(isDone, words), IntTag(), &gathered_[half][i][row][lane]);
        }
      }
      step.rows[half] = reinterpret_cast<const std::byte*>(gathered_[half][i]);
      step.rowStrides[half] = kPanelLineBytes;
    }
  }

  HWY_INLINE void multiplySteps(int64_t firstRow, int64_t rows, int64_t first, int64_t count) {
    const bool isTall = rows > kSide;
    locateSteps(0, product_.rows + firstRow, rows, first, count);
    if (isTall) locateSteps(1, product_.rows + firstRow + kSide, rows - kSide, first, count);
    for (int64_t panel = 0; panel < panels_; panel += 2) {
      if (panel + 1 < panels_) {
        isTall ? multiplyTiles<true, true>(panel, count) : multiplyTiles<false, true>(panel, count);
      } else {
        isTall ? multiplyTiles<true, false>(panel, count)
               : multiplyTiles<false, false>(panel, count);
      }
    }
  }

  /// A tile's rows beyond the product's hold anything, and give sums that nothing reads.
  template <bool IsTall, bool IsWide>
  void multiplyTiles(int64_t panel, int64_t count) {
    const std::byte* lines = product_.panel + panel * product_.panelBytes;
    const std::byte* nextLines = IsWide ? lines + product_.panelBytes : nullptr;
    Unit::template load<0>(sums_[panel][0], kPanelLineBytes);
    if constexpr (IsWide) Unit::template load<1>(sums_[panel + 1][0], kPanelLineBytes);
    if constexpr (IsTall) Unit::template load<2>(sums_[panel][kSide], kPanelLineBytes);
    if constexpr (IsTall && IsWide)
      Unit::template load<3>(sums_[panel + 1][kSide], kPanelLineBytes);
    for (const Step& step : std::span(steps_, count)) {
      Unit::template load<4>(step.rows[0], step.rowStrides[0]);
      Unit::template load<6>(lines + step.lineOffset, kPanelLineBytes);
      Unit::template multiply<0, 4, 6>();
      if constexpr (IsWide) {
        Unit::template load<7>(nextLines + step.lineOffset, kPanelLineBytes);
        Unit::template multiply<1, 4, 7>();
      }
      if constexpr (IsTall) {
        Unit::template load<5>(step.rows[1], step.rowStrides[1]);
        Unit::template multiply<2, 5, 6>();
        if constexpr (IsWide) Unit::template multiply<3, 5, 7>();
      }
      for (int64_t i = 0; panel == 0 && i < fetchLines_; ++i, fetch_ += kPanelLineBytes)
        fetchIntoSecondCache(fetch_);
    }
    Unit::template store<0>(sums_[panel][0], kPanelLineBytes);
    if constexpr (IsWide) Unit::template store<1>(sums_[panel + 1][0], kPanelLineBytes);
    if constexpr (IsTall) Unit::template store<2>(sums_[panel][kSide], kPanelLineBytes);
    if constexpr (IsTall && IsWide)
      Unit::template store<3>(sums_[panel + 1][kSide], kPanelLineBytes);
  }

  alignas(kPanelLineBytes) int32_t sums_[kMaxPanelsAtOnce][kRows][kPanelColumns];
  alignas(kPanelLineBytes) int32_t gathered_[2][kSteps][kSide][kSide];
  Step steps_[kSteps];
  const PanelProduct& product_;
  int64_t panels_;
  int64_t stepsPerRun_;
  uintptr_t fetch_;
  int64_t fetchLines_;
};

/// `Vectors()` gives the loops for products that are too small for the unit.
template <class Unit, const Loops& (*Vectors)(), class Out>
void multiplyOnUnit(const PanelProduct& product) {
  constexpr int64_t kLeastRows = 4;
  constexpr DType kResult = dtypeOf<Out>();
  const Loops& loops = Vectors();
  if (product.rowCount < kLeastRows || product.runs.words < UnitProduct<Unit>::kSide)
    return loops.products.bytesTo(kResult)(product);
  UnitProduct<Unit>(product).run(loops.finish(DType::Int32, kResult), sizeof(Out));
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace q8c::kernels::HWY_NAMESPACE {

template <class Unit, const Loops& (*Vectors)()>
Loops withMatrixUnit() {
  Loops loops = Vectors();
  loops.products.bytesToInt8 = multiplyOnUnit<Unit, Vectors, int8_t>;
  loops.products.bytesToFloats = multiplyOnUnit<Unit, Vectors, float>;
  loops.products.bytesToInt32 = multiplyOnUnit<Unit, Vectors, int32_t>;
  // Or else these would take single panels away from the unit.
  loops.products.finishingTiles = {};
  loops.products.byteSpeedup = 8;
  loops.withVectorsOnly = &Vectors();
  return loops;
}

}  // namespace q8c::kernels::HWY_NAMESPACE
