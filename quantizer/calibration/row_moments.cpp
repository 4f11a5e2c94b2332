#include "quantizer/calibration/row_moments.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "q8c/runtime/function_ref.h"
#include "quantizer/methods/weight_matrix.h"

namespace q8c {
namespace {

size_t triangle(size_t size) { return size * (size + 1) / 2; }

/// `first` counts through the means, and `start` through the covariances. Gives how many those are.
size_t forEachMomentBlock(const RowMoments& moments,
                          FunctionRef<void(size_t first, size_t size, size_t start)> visit) {
  size_t start = 0;
  for (size_t first = 0; first < moments.means.size();) {
    const size_t size = std::min<size_t>(RowMoments::kBlock, moments.depth - first % moments.depth);
    visit(first, size, start);
    first += size;
    start += triangle(size);
  }
  return start;
}

Ints placesByGroup(const WeightMatrix& matrix) {
  Ints places;
  for (int64_t group = 0; group < matrix.groups; ++group) {
    const Ints own = matrix.placesOf(group);
    places.insert(places.end(), own.begin(), own.end());
  }
  return places;
}

/// The columns of a Cholesky factor, without those that hold only rounding.
std::vector<std::vector<double>> factorOf(std::span<const float> lower, size_t size,
                                          size_t mostColumns) {
  constexpr double kRounding = 1e-5;
  std::vector<std::vector<double>> columns;
  for (size_t j = 0; j < size && columns.size() < mostColumns; ++j) {
    std::vector<double> column(size);
    for (size_t i = j; i < size; ++i) column[i] = lower[triangle(i) + j];
    for (const std::vector<double>& earlier : columns) {
      for (size_t i = j; i < size; ++i) column[i] -= earlier[i] * earlier[j];
    }
    if (!(column[j] > kRounding * lower[triangle(j) + j])) continue;
    const double root = std::sqrt(column[j]);
    for (double& x : column) x /= root;
    columns.push_back(std::move(column));
  }
  return columns;
}

}  // namespace

RowMoments RowMoments::of(const RowSample& sample, const WeightMatrix& matrix) {
  const Floats rows = sample.rows();
  const Ints places = placesByGroup(matrix);
  RowMoments moments{sample.count(), matrix.depth, Floats(places.size())};
  const auto count = static_cast<double>(sample.count());
  forEachMomentBlock(moments, [&](size_t first, size_t size, size_t /*start*/) {
    std::vector<double> sums(size);
    std::vector<double> products(triangle(size));
    std::vector<double> row(size);
    for (size_t at = 0; at < rows.size(); at += places.size()) {
      for (size_t i = 0; i < size; ++i) {
        sums[i] += row[i] = rows[at + places[first + i]];
        double* __restrict line = &products[triangle(i)];
        for (size_t j = 0; j <= i; ++j) line[j] += row[i] * row[j];
      }
    }
    for (size_t i = 0; i < size; ++i) {
      moments.means[first + i] = static_cast<float>(sums[i] / count);
      for (size_t j = 0; j <= i; ++j)
        moments.covariances.push_back(
            static_cast<float>((products[triangle(i) + j] - sums[i] * sums[j] / count) / count));
    }
  });
  return moments;
}

bool RowMoments::isWellFormed() const {
  const auto isFinite = [](float x) { return std::isfinite(x); };
  return count > 0 && count <= kMaxElements && depth > 0 && !means.empty() &&
         std::ssize(means) % depth == 0 &&
         covariances.size() == forEachMomentBlock(*this, [](size_t, size_t, size_t) {}) &&
         std::ranges::all_of(means, isFinite) && std::ranges::all_of(covariances, isFinite);
}

bool RowMoments::suits(const WeightMatrix& matrix) const {
  return depth == matrix.depth && std::ssize(means) == matrix.rowDepth();
}

void RowMoments::include(const RowMoments& other) {
  const auto total = static_cast<double>(count + other.count);
  const double mine = static_cast<double>(count) / total;
  const double theirs = static_cast<double>(other.count) / total;
  const auto gap = [&](size_t i) { return double{means[i]} - other.means[i]; };
  forEachMomentBlock(*this, [&](size_t first, size_t size, size_t at) {
    for (size_t i = first; i < first + size; ++i) {
      for (size_t j = first; j <= i; ++j, ++at) {
        covariances[at] =
            static_cast<float>(mine * covariances[at] + theirs * other.covariances[at] +
                               mine * theirs * gap(i) * gap(j));
      }
    }
  });
  for (size_t i = 0; i < means.size(); ++i)
    means[i] = static_cast<float>(mine * means[i] + theirs * other.means[i]);
  count += other.count;
}

RowSample RowMoments::standIns(const WeightMatrix& matrix, int64_t most) const {
  const size_t rows = std::min(count, most);
  const Ints places = placesByGroup(matrix);
  // Cosines of different frequencies have no mean and no correlation, in whatever order of the
  // rows.
  std::vector<double> cosines(4 * rows);
  for (size_t i = 0; i < cosines.size(); ++i)
    cosines[i] = std::numbers::sqrt2 * std::cos(std::numbers::pi * static_cast<double>(i) /
                                                static_cast<double>(2 * rows));
  std::vector<size_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 bits(0);
  Floats values(rows * places.size());
  forEachMomentBlock(*this, [&](size_t first, size_t size, size_t start) {
    std::vector<std::vector<double>> columns =
        factorOf(std::span(covariances).subspan(start), size, rows - 1);
    std::vector<size_t> phases(columns.size());
    for (size_t& phase : phases) phase = bits() % 2 * 2 * rows;
    for (size_t i = 1; i < rows; ++i) std::swap(order[i], order[bits() % (i + 1)]);
    for (size_t row = 0; row < rows; ++row) {
      std::vector<double> sums(&means[first], &means[first] + size);
      for (size_t k = 0; k < columns.size(); ++k) {
        const double share = cosines[((2 * order[row] + 1) * (k + 1) + phases[k]) % cosines.size()];
        for (size_t i = 0; i < size; ++i) sums[i] += share * columns[k][i];
      }
      for (size_t i = 0; i < size; ++i)
        values[row * places.size() + places[first + i]] = static_cast<float>(sums[i]);
    }
  });
  RowSample sample(std::ssize(places), most);
  for (size_t row = 0; row < rows; ++row)
    sample.offer(static_cast<int64_t>(row),
                 std::span(values).subspan(row * places.size(), places.size()));
  return sample;
}

}  // namespace q8c
