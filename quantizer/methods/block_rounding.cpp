#include "quantizer/methods/block_rounding.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <numeric>

namespace q8c {
namespace {

/// Rows that are rounded side by side, one in each SIMD lane.
constexpr int64_t kSideBySide = 32;
using Lanes = std::array<float, kSideBySide>;

struct LevelRange {
  float lowest;
  float highest;

  [[nodiscard]] float nearest(float steps) const {
    return (std::min(std::max(steps, lowest), highest) + 0x1.8p23F) - 0x1.8p23F;
  }
};

/// Away from zero, so that the largest weight stays within the levels. It is never zero.
float toBfloat(float scale) {
  const float normal = std::copysign(std::max(std::abs(scale), 0x1p-100F), scale);
  return std::bit_cast<float>((std::bit_cast<uint32_t>(normal) + 0xFFFF) & 0xFFFF0000);
}

/// For one block of each lane's row.
Lanes scalesOfBlock(std::span<const Lanes> weights, const float* loudness, LevelRange range,
                    bool hasNegativeScales) {
  Lanes extremes{};
  for (const Lanes& weight : weights) {
    for (int64_t i = 0; i < kSideBySide; ++i)
      extremes[i] = std::abs(weight[i]) > std::abs(extremes[i]) ? weight[i] : extremes[i];
  }
  Lanes best{};
  for (int64_t i = 0; i < kSideBySide; ++i)
    best[i] = toBfloat(std::abs(extremes[i]) / range.highest);
  if (range.highest == INT8_MAX) return best;

  // The extreme goes to the side that has a level more, and may be cut off a little.
  constexpr int kCandidates = 14;
  Lanes least;
  least.fill(kInfinity);
  for (int candidate = 0; candidate < kCandidates; ++candidate) {
    const float level = range.highest - 0.4F + 0.2F * static_cast<float>(candidate);
    Lanes scales{};
    Lanes inverses{};
    for (int64_t i = 0; i < kSideBySide; ++i) {
      scales[i] = toBfloat((hasNegativeScales ? -extremes[i] : std::abs(extremes[i])) / level);
      inverses[i] = 1 / scales[i];
    }
    Lanes errors{};
    for (size_t k = 0; k < weights.size(); ++k) {
#pragma GCC unroll 1
      for (int64_t i = 0; i < kSideBySide; ++i) {
        const float error = weights[k][i] - scales[i] * range.nearest(weights[k][i] * inverses[i]);
        errors[i] += loudness[k] * error * error;
      }
    }
    for (int64_t i = 0; i < kSideBySide; ++i) {
      if (errors[i] < least[i]) std::tie(least[i], best[i]) = std::pair(errors[i], scales[i]);
    }
  }
  return best;
}

/// Turns the weights at these places into their levels, in that order.
void roundInOrder(std::span<Lanes> weights, std::span<const Lanes> scales,
                  llvm::ArrayRef<int64_t> places, const Feedback& feedback, LevelRange range) {
  std::vector<Lanes> errors(places.size());
  for (size_t k = 0; k < places.size(); ++k) {
    Lanes& weight = weights[places[k]];
    Lanes wanted = weight;
    for (size_t j = 0; j < k && !feedback.shares.empty(); ++j) {
      const float share = feedback.shares[k * places.size() + j];
      for (int64_t i = 0; i < kSideBySide; ++i) wanted[i] += share * errors[j][i];
    }
    const Lanes scale = scales[places[k] / kBlockLength];
    for (int64_t i = 0; i < kSideBySide; ++i) {
      wanted[i] = range.nearest(wanted[i] / scale[i]);
      errors[k][i] = weight[i] - wanted[i] * scale[i];
    }
    weight = wanted;
  }
}

float medianOf(Floats values) {
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

/// As the levels will meet them. A few tokens of a language model are a million times as loud as
/// the rest, though no more important, so such rows are turned down.
Floats inputsOf(const RowSample& rows, bool isMixed) {
  constexpr float kLoudest = 4;
  Floats inputs = rows.rows();
  Floats energies;
  for (auto row = inputs.begin(); row != inputs.end(); row += rows.depth())
    energies.push_back(std::inner_product(row, row + rows.depth(), row, 0.0F));
  const float most = kLoudest * medianOf(energies);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const float energy = energies[i / rows.depth()];
    if (energy > most && most > 0) inputs[i] *= std::sqrt(most / energy);
  }
  for (auto block = inputs.begin(); isMixed && block != inputs.end(); block += kBlockLength) {
    BlockValues values;
    std::copy_n(block, kBlockLength, values.begin());
    std::ranges::copy(mixBlock(values), block);
  }
  return inputs;
}

/// To the values from which mixBlock() gives them back.
void unmix(std::span<Lanes> weights) {
  for (size_t first = 0; first < weights.size(); first += kBlockLength) {
    for (int64_t lane = 0; lane < kSideBySide; ++lane) {
      BlockValues values;
      for (int64_t k = 0; k < kBlockLength; ++k)
        values[k] = weights[first + k][lane] / kBlockLength;
      values = mixBlock(values);
      for (int64_t k = 0; k < kBlockLength; ++k) weights[first + k][lane] = values[k];
    }
  }
}

}  // namespace

BlockRounder::BlockRounder(const BlockMatrix& matrix, const RowSample* rows, bool compensates)
    : loudness_(matrix.depth, rows ? 0.0F : 1.0F), order_(matrix.depth) {
  // The work grows with the cube of this.
  constexpr int64_t kWidest = 2048;
  const int64_t depth = matrix.depth;
  const Floats inputs = rows ? inputsOf(*rows, matrix.isMixed) : Floats();
  for (size_t first = 0; first < inputs.size(); first += depth) {
    for (int64_t i = 0; i < depth; ++i) loudness_[i] += inputs[first + i] * inputs[first + i];
  }
  // An input that calibration found silent may yet speak.
  const float typical = medianOf(loudness_);
  const float floor = typical / 100 + 1e-30F;
  for (float& loudness : loudness_) loudness += floor;
  std::iota(order_.begin(), order_.end(), 0);
  if (!rows || !compensates) {
    feedback_.push_back({depth});
    return;
  }
  std::ranges::stable_sort(order_, std::greater(), [&](int64_t i) { return loudness_[i]; });
  for (int64_t start = 0; start < depth; start += kWidest) {
    const auto places = llvm::ArrayRef(order_).drop_front(start).take_front(kWidest);
    Floats part;
    part.reserve(rows->count() * places.size());
    for (size_t first = 0; first < inputs.size(); first += depth) {
      for (const int64_t place : places) part.push_back(inputs[first + place]);
    }
    feedback_.push_back(
        Feedback::of(part, std::ssize(places), true, typical / static_cast<float>(rows->count())));
  }
}

Tensor BlockRounder::round(const Tensor& weight, const BlockDequantizeOp& op,
                           bool hasNegativeScales) const {
  const BlockMatrix& matrix = op.matrix;
  const LevelRange range = matrix.bits == 4 ? LevelRange{-8, 7} : LevelRange{-INT8_MAX, INT8_MAX};
  const float* floats = weight.values<float>().data();
  Tensor stored = Tensor::filled(DType::Uint8, matrix.dims(), 0);
  std::vector<Lanes> weights(matrix.depth);
  std::vector<Lanes> scales(matrix.blocks());
  for (int64_t first = 0; first < matrix.rows; first += kSideBySide) {
    const int64_t count = std::min(kSideBySide, matrix.rows - first);
    for (int64_t k = 0; k < matrix.depth; ++k) {
      for (int64_t i = 0; i < count; ++i)
        weights[k][i] =
            floats[op.transposes ? k * matrix.rows + first + i : (first + i) * matrix.depth + k];
    }
    if (matrix.isMixed) unmix(weights);
    const auto blockAt = [&](int64_t block) {
      return std::span(weights).subspan(
          block * kBlockLength, std::min(kBlockLength, matrix.depth - block * kBlockLength));
    };
    for (int64_t block = 0; block < matrix.blocks(); ++block)
      scales[block] =
          scalesOfBlock(blockAt(block), &loudness_[block * kBlockLength], range, hasNegativeScales);
    llvm::ArrayRef<int64_t> rest = order_;
    for (const Feedback& feedback : feedback_) {
      roundInOrder(weights, scales, rest.take_front(feedback.size), feedback, range);
      rest = rest.drop_front(feedback.size);
    }
    for (int64_t block = 0; block < matrix.blocks(); ++block) {
      for (int64_t i = 0; i < count; ++i) {
        BlockMatrix::Block values{.scale = scales[block][i]};
        llvm::transform(blockAt(block), values.levels.begin(),
                        [&](const Lanes& levels) { return static_cast<int8_t>(levels[i]); });
        matrix.write(stored, first + i, block, values);
      }
    }
  }
  return stored;
}

}  // namespace q8c
