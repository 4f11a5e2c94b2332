#include "tests/cuda/problem.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <random>

namespace q8c::testing {
namespace {

constexpr int kLayouts = static_cast<int>(Layout::Sliding) + 1;
constexpr int kResultLayouts = static_cast<int>(Layout::OneRow);

int64_t withGap(int64_t size) { return (size / 16 + 2) * 16; }

/// Of batches, rows and columns.
std::array<int64_t, 3> stridesOf(Layout layout, int64_t batches, int64_t rows, int64_t columns) {
  const int64_t size = rows * columns;
  switch (layout) {
    case Layout::Rows:
    case Layout::OddStart:
      return {size, columns, 1};
    case Layout::Columns:
      return {size, 1, rows};
    case Layout::RowsWithGaps:
      return {withGap(rows * withGap(columns)), withGap(columns), 1};
    case Layout::ColumnsWithGaps:
      return {withGap(columns * withGap(rows)), 1, withGap(rows)};
    case Layout::OddRows:
      return {withGap(rows * (columns + 1)), columns + 1, 1};
    case Layout::OddBatches:
      return {size + 1, columns, 1};
    case Layout::EveryThird:
      return {3 * size, 3 * columns, 3};
    case Layout::Reversed:
      return {-size, -columns, -1};
    case Layout::ReversedBatches:
      return {-size, columns, 1};
    case Layout::Interleaved:
      return {columns, batches * columns, 1};
    case Layout::OneRow:
      return {columns, 0, 1};
    case Layout::OneColumn:
      return {rows, 1, 0};
    case Layout::OneMatrix:
      return {0, columns, 1};
    case Layout::Sliding:
      return {16, 16, 1};
  }
  return {};
}

template <class T>
T& elementOf(const Matrices<T>& m, int64_t batch, int64_t row, int64_t column) {
  return m.data[(m.batches == 1 ? 0 : batch * m.batchStride) + row * m.rowStride +
                column * m.columnStride];
}

float scaled(int32_t sum, const Scales& scales, int64_t rowOfAll, int64_t column) {
  const float ofRow = scales.rows[rowOfAll % scales.rows.size()];
  float scale = scales.columns.empty() ? ofRow : scales.columns[column] * ofRow;
  if (scale > FLT_MAX) scale = FLT_MAX;
  return std::fma(static_cast<float>(sum), scale, scales.bias.empty() ? 0 : scales.bias[column]);
}

void solve(const Arguments& arguments) {
  const auto& [a, b, scales, result] = arguments;
  for (int64_t batch = 0; batch < result.batches; ++batch) {
    for (int64_t i = 0; i < result.rows; ++i) {
      for (int64_t j = 0; j < result.columns; ++j) {
        int32_t sum = 0;
        for (int64_t k = 0; k < a.columns; ++k)
          sum += elementOf(a, batch, i, k) * elementOf(b, batch, k, j);
        elementOf(result, batch, i, j) =
            scales ? std::bit_cast<int32_t>(scaled(sum, *scales, batch * result.rows + i, j)) : sum;
      }
    }
  }
}

/// Mostly ordinary, but products of two may overflow or be subnormal. None makes a NaN.
float randomScale(std::mt19937& bits) {
  constexpr std::array kRare{3e30F, 1e-20F, 1e-41F, 0.0F};
  if (bits() % 4 == 0) return kRare[bits() % kRare.size()];
  return std::uniform_real_distribution<float>(-2, 2)(bits);
}

}  // namespace

std::string describe(const Case& c) {
  return fmt::format(
      "[{}, {}, {}] by [{}, {}, {}], layouts {} {} {}, scaling {}, columns {}, bias {}, packed {}",
      c.aBatches, c.rows, c.depth, c.bBatches, c.depth, c.columns, static_cast<int>(c.a),
      static_cast<int>(c.b), static_cast<int>(c.result), static_cast<int>(c.scaling),
      c.hasColumnScales, c.hasBias, c.isPacked);
}

std::vector<Case> mixedCases(int mixtures) {
  std::vector<Case> cases;
  for (int a = 0; a < kLayouts; ++a) {
    for (int b = 0; b < kLayouts; ++b) {
      cases.push_back({8, 32, 12, 2, 2, static_cast<Layout>(a), static_cast<Layout>(b),
                       static_cast<Layout>((a + b) % kResultLayouts)});
    }
  }
  std::mt19937 bits(0);
  const auto pick = [&](std::initializer_list<int64_t> values) {
    return values.begin()[bits() % values.size()];
  };
  for (int i = 0; i < mixtures; ++i) {
    const int64_t batches = pick({0, 1, 1, 1, 2, 2, 3, 3, 5});
    cases.push_back({.rows = pick({0, 1, 1, 2, 3, 4, 7, 8, 16, 17, 36, 65}),
                     .depth = pick({0, 1, 4, 15, 16, 16, 17, 32, 32, 48, 100}),
                     .columns = pick({0, 1, 2, 3, 4, 4, 5, 8, 16, 31, 36, 70}),
                     .aBatches = pick({1, batches, batches}),
                     .bBatches = pick({1, batches}),
                     .a = static_cast<Layout>(bits() % kLayouts),
                     .b = static_cast<Layout>(bits() % kLayouts),
                     .result = static_cast<Layout>(bits() % kResultLayouts),
                     .scaling = static_cast<Scaling>(pick({0, 0, 0, 1, 2, 3})),
                     .hasColumnScales = bits() % 2 == 0,
                     .hasBias = bits() % 2 == 0,
                     .isPacked = bits() % 3 == 0});
  }
  return cases;
}

std::vector<Case> extremeCases() {
  return {{.rows = 2, .depth = kMaxIntMatmulDepth, .columns = 3, .level = -128},
          // No float holds this sum.
          {.rows = 1, .depth = kMaxIntMatmulDepth, .columns = 4, .level = 127},
          {.rows = 300001, .depth = 3, .columns = 2, .scaling = Scaling::EachRow},
          {.rows = 2, .depth = 3, .columns = 300001, .b = Layout::Rows},
          {.rows = 1, .depth = 2, .columns = 1, .aBatches = 66000, .bBatches = 66000}};
}

template <class T>
Problem::Placed<T> Problem::place(Layout layout, Matrices<T> m) {
  const auto strides = stridesOf(layout, m.batches, m.rows, m.columns);
  const std::array sizes{m.batches, m.rows, m.columns};
  int64_t before = 0;
  int64_t after = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t reach = std::max<int64_t>(sizes[axis] - 1, 0) * strides[axis];
    (reach < 0 ? before : after) += std::abs(reach);
  }
  constexpr int64_t kBytes = sizeof(T);
  const int64_t origin =
      withGap(std::ssize(memory_) + before * kBytes) + (layout == Layout::OddStart ? kBytes : 0);
  memory_.resize(withGap(origin + after * kBytes));
  return {origin, {nullptr, m.rows, m.columns, strides[1], strides[2], m.batches, strides[0]}};
}

Problem::Problem(const Case& c) : isScaled_(c.scaling != Scaling::None) {
  const int64_t batches = c.aBatches == 1 ? c.bBatches : c.aBatches;
  a_ = place(c.a, Int8Matrices::batch(nullptr, c.aBatches, c.rows, c.depth));
  b_ = place(c.b, Int8Matrices::batch(nullptr, c.bBatches, c.depth, c.columns));
  const auto operandBytes = std::ssize(memory_);
  result_ = place(c.result, Matrices<int32_t>::batch(nullptr, batches, c.rows, c.columns));
  const std::array<int64_t, 4> rowScales{0, 1, c.rows, batches * c.rows};
  rowScales_ = place<float>(Layout::OddStart, {nullptr, 1, rowScales[static_cast<int>(c.scaling)]});
  columnScales_ = place<float>(Layout::OddStart, {nullptr, 1, c.hasColumnScales ? c.columns : 0});
  bias_ = place<float>(Layout::OddStart, {nullptr, 1, c.hasBias ? c.columns : 0});

  std::mt19937 bits(memory_.size());
  for (std::byte& byte : memory_) byte = static_cast<std::byte>(bits());
  if (c.level) std::fill_n(memory_.begin(), operandBytes, static_cast<std::byte>(*c.level));
  for (const auto& [origin, terms] : {rowScales_, columnScales_, bias_}) {
    std::generate_n(reinterpret_cast<float*>(memory_.data() + origin), terms.columns,
                    [&] { return randomScale(bits); });
  }
  solved_ = memory_;
  solve(argumentsAt(solved_.data()));
}

Arguments Problem::argumentsAt(std::byte* copy) const {
  const auto at = [&]<class T>(Placed<T> placed) {
    placed.matrices.data = reinterpret_cast<T*>(copy + placed.origin);
    return placed.matrices;
  };
  const auto termsAt = [&](const Placed<float>& terms) {
    return std::span<const float>(at(terms).data, terms.matrices.columns);
  };
  const Scales scales{termsAt(rowScales_), termsAt(columnScales_), termsAt(bias_)};
  return {at(a_), at(b_), isScaled_ ? std::optional(scales) : std::nullopt, at(result_)};
}

}  // namespace q8c::testing
