#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "q8c/runtime/matrices.h"

// Products with known answers, which the host model and a GPU both have to solve.
namespace q8c::testing {

enum class Layout {
  Rows,
  Columns,
  /// Gaps of 16 bytes' worth of elements or more after each row, or column, and each matrix.
  RowsWithGaps,
  ColumnsWithGaps,
  /// One element further than the aligned address, row or matrix.
  OddStart,
  OddRows,
  OddBatches,
  EveryThird,
  Reversed,
  ReversedBatches,
  /// The first rows of all matrices, then their second rows, and so on.
  Interleaved,
  // The rest overlap themselves, so they are for operands alone.
  OneRow,
  OneColumn,
  OneMatrix,
  Sliding,
};

enum class Scaling { None, OneForAll, EachRow, EachRowOfEachBatch };

struct Case {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  int64_t aBatches = 1;
  int64_t bBatches = 1;
  Layout a = Layout::Rows;
  Layout b = Layout::Columns;
  Layout result = Layout::Rows;
  Scaling scaling = Scaling::None;
  bool hasColumnScales = false;
  bool hasBias = false;
  bool isPacked = false;
  /// The value of all elements of both operands, which are otherwise random.
  std::optional<int8_t> level{};
};

std::string describe(const Case& c);

/// Each pair of layouts for the operands, and then seeded mixtures of all that a case can vary.
std::vector<Case> mixedCases(int mixtures);

/// The deepest sums, and more rows, columns and batches than one GEMM or grid takes.
std::vector<Case> extremeCases();

struct Arguments {
  Int8Matrices a;
  Int8Matrices b;
  std::optional<Scales> scales;
  /// Of floats if there are scales.
  Matrices<int32_t> result;
};

/// Lays out all arguments in one block of memory, with noise between their elements.
class Problem {
 public:
  explicit Problem(const Case& c);

  [[nodiscard]] std::span<std::byte> memory() { return memory_; }

  /// For a copy of the memory at an address that is aligned to 16 bytes.
  [[nodiscard]] Arguments argumentsAt(std::byte* copy) const;

  /// Whether the memory has the bytes of an obvious loop in the result, and no other change.
  [[nodiscard]] bool isSolved() const { return memory_ == solved_; }

 private:
  /// Where the first element lies in the memory, in bytes; the matrices have no data.
  template <class T>
  struct Placed {
    int64_t origin = 0;
    Matrices<T> matrices;
  };

  template <class T>
  Placed<T> place(Layout layout, Matrices<T> m);

  std::vector<std::byte> memory_;
  std::vector<std::byte> solved_;
  Placed<const int8_t> a_;
  Placed<const int8_t> b_;
  Placed<int32_t> result_;
  Placed<float> rowScales_;
  Placed<float> columnScales_;
  Placed<float> bias_;
  bool isScaled_;
};

}  // namespace q8c::testing
