#include "quantizer/methods/rounding.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "quantizer/methods/feedback.h"

namespace q8c {
namespace {

constexpr float kLaneBudget = 128;
/// Outputs that are rounded side by side, one in each SIMD lane.
constexpr int64_t kBatch = 32;
using Batch = std::array<float, kBatch>;

/// As nearbyint() for small numbers, but it vectorizes.
float roundToEven(float x) { return (x + 0x1.8p23F) - 0x1.8p23F; }

/// The products' sampled rows, pooled. Where a bias will absorb the mean error, less their means.
Floats pooledRows(llvm::ArrayRef<const Node*> products, const QuantizerContext& context) {
  Floats pool;
  for (const Node* product : products) {
    const RowSample* sample = context.statistics.rowsOf(*product);
    if (!sample) continue;
    Floats rows = sample->rows(std::max<int64_t>(sample->capacity() / std::ssize(products), 64));
    if (context.settings.of(*product).correctBias) {
      const Floats means = sample->means();
      for (size_t first = 0; first < rows.size(); first += means.size()) {
        for (size_t i = 0; i < means.size(); ++i) rows[first + i] -= means[i];
      }
    }
    if (pool.empty()) {
      pool = std::move(rows);
    } else {
      llvm::append_range(pool, rows);
    }
  }
  return pool;
}

/// How much lane bounds may add to a product's squared error. Large products have more time to
/// save, and most of it with the first step, to lanes of 2. With few rows they wait for their
/// weights anyway.
double laneTolerance(const Node& product, int weightsPerLane, const Settings& settings) {
  constexpr int64_t kManyWeights = 1 << 16;
  constexpr int64_t kManyRows = 8;
  const int64_t weights = product.operand(1)->constant()->elements();
  const double given = macsOf(product) >= kManyRows * weights ? settings.laneTolerance : 0;
  if (weightsPerLane == 8) return std::max(0.1, given / 1.5);
  return std::max(given, weights < kManyWeights ? 0.15 : weightsPerLane == 2 ? 0.5 : 0.25);
}

/// The least scale at which no lane of a row exceeds its budget.
float laneScaleOf(std::span<const float> row, int weightsPerLane) {
  float largest = 0;
  const size_t span = laneSpanOf(weightsPerLane);
  for (size_t first = 0; first < row.size(); first += span) {
    std::array<float, 2> above{};
    std::array<float, 2> below{};
    for (size_t i = first; i < std::min(first + span, row.size()); ++i) {
      above[laneOf(i)] += std::max(row[i], 0.0F);
      below[laneOf(i)] -= std::min(row[i], 0.0F);
    }
    largest = std::max({largest, above[0], above[1], below[0], below[1]});
  }
  return largest / kLaneBudget;
}

class WeightRounder {
 public:
  WeightRounder(llvm::ArrayRef<const Node*> products, std::vector<QuantizeOp> channels,
                const QuantizerContext& context)
      : products_(products),
        context_(context),
        matrix_(*products[0]),
        weights_(matrix_.rows()),
        levels_(DType::Int8, weights_.dims),
        channels_(std::move(channels)),
        blockSize_(context.effort == Effort::Max ? 256 : 128),
        blocks_((matrix_.depth + blockSize_ - 1) / blockSize_) {}

  RoundedConstant run(double activationError) {
    learnFeedback();
    boundLanes(activationError);
    const int64_t perGroup = matrix_.outputs / matrix_.groups;
    const int64_t batches = (perGroup + kBatch - 1) / kBatch;
    context_.evaluator.forEach(matrix_.groups * batches, [&](int64_t task) {
      const int64_t first = task % batches * kBatch;
      roundOutputs(task / batches * perGroup + first, std::min(kBatch, perGroup - first));
    });
    const bool isCompensated =
        llvm::any_of(feedback_, [](const Feedback& each) { return !each.shares.empty(); });
    return {matrix_.stored(levels_), std::move(channels_), {isCompensated, weightsPerLane_}};
  }

 private:
  [[nodiscard]] const QuantizeOp& channel(int64_t output) const {
    return channels_[output % std::ssize(channels_)];
  }
  [[nodiscard]] std::span<const float> row(int64_t output) const {
    return weights_.values<float>().subspan(output * matrix_.depth, matrix_.depth);
  }

  void learnFeedback() {
    const bool compensates =
        context_.effort != Effort::Fast && llvm::all_of(products_, [&](const Node* product) {
          return context_.settings.of(*product).compensateRounding;
        });
    const Floats rows = pooledRows(products_, context_);
    feedback_.resize(matrix_.groups * blocks_);
    context_.evaluator.forEach(std::ssize(feedback_), [&](int64_t task) {
      const Ints all = matrix_.placesOf(task / blocks_);
      const auto places =
          llvm::ArrayRef(all).drop_front(task % blocks_ * blockSize_).take_front(blockSize_);
      Floats inputs;
      inputs.reserve(rows.size() / matrix_.rowDepth() * places.size());
      for (size_t first = 0; first < rows.size(); first += matrix_.rowDepth()) {
        for (const int64_t place : places) inputs.push_back(rows[first + place]);
      }
      feedback_[task] = Feedback::of(inputs, std::ssize(places), compensates);
    });
  }

  /// The squared error that rounding the weights to these steps leaves in the results.
  [[nodiscard]] double errorOf(const std::vector<QuantizeOp>& channels) const {
    double error = 0;
    for (int64_t output = 0; output < matrix_.outputs; ++output) {
      const double step = channels[output % std::ssize(channels)].scale;
      for (int64_t block = 0; block < blocks_; ++block)
        error +=
            feedback_[matrix_.groupOf(output) * blocks_ + block].sensitivity * step * step / 12;
    }
    return error;
  }

  void boundLanes(double activationError) {
    const double ownError = errorOf(channels_);
    int most = INT_MAX;
    bool isNeeded = false;
    for (const Node* product : products_) {
      const Target::WeightLimits limits = context_.target.weightLimits(*product);
      most = std::min(most, limits.weightsPerLane);
      isNeeded = isNeeded || limits.needsLanes;
      // A layer that had to climb has no error to spare, unless the judge has found some.
      const Settings& settings = context_.settings.of(*product);
      const bool isFrugal =
          settings.isWide() || (settings.evenChannels && settings.laneTolerance == 0);
      if (!limits.needsLanes && isFrugal) most = 0;
    }
    if (most == 0 || channels_[0].zeroPoint != 0 || (ownError == 0 && !isNeeded)) return;
    double energy = 0;
    for (const float weight : weights_.values<float>())
      energy += static_cast<double>(weight) * weight;
    const double wholeError = ownError + activationError * energy;
    for (int count = most; count >= 2; count /= 2) {
      std::vector<QuantizeOp> wider = channels_;
      for (int64_t output = 0; output < matrix_.outputs; ++output) {
        float& scale = wider[output % std::ssize(wider)].scale;
        scale = std::max(scale, laneScaleOf(row(output), count));
      }
      if (!isNeeded &&
          errorOf(wider) >
              ownError + laneTolerance(*products_[0], count, context_.settings.of(*products_[0])) *
                             wholeError)
        continue;
      channels_ = std::move(wider);
      weightsPerLane_ = count;
      return;
    }
  }

  /// Works in steps of each output's scale.
  void roundOutputs(int64_t first, int64_t count) {
    const auto zero = static_cast<float>(channels_[0].zeroPoint);
    const float lowest = static_cast<float>(channels_[0].min) - zero;
    const float highest = static_cast<float>(channels_[0].max) - zero;
    const float budget = weightsPerLane_ > 0 ? kLaneBudget : kInfinity;
    std::vector<Batch> errors(blockSize_);
    // What the positive and the negative weights of each lane may still add up to.
    std::array<Batch, 2> above{};
    std::array<Batch, 2> below{};
    const int64_t span = laneSpanOf(std::max(weightsPerLane_, 2));
    for (int64_t block = 0; block < blocks_; ++block) {
      const Feedback& feedback = feedback_[matrix_.groupOf(first) * blocks_ + block];
      const int64_t start = block * blockSize_;
      for (int64_t i = 0; i < count; ++i) {
        const float inverse = 1 / channel(first + i).scale;
        for (int64_t k = 0; k < feedback.size; ++k)
          errors[k][i] = row(first + i)[start + k] * inverse;
      }
      for (int64_t k = 0; k < feedback.size; ++k) {
        for (size_t lane = 0; k % span == 0 && lane < above.size(); ++lane) {
          above[lane].fill(budget);
          below[lane].fill(-budget);
        }
        Batch wanted = errors[k];
        for (int64_t j = 0; j < k && !feedback.shares.empty(); ++j) {
          const float share = feedback.shares[k * feedback.size + j];
          for (int64_t i = 0; i < kBatch; ++i) wanted[i] += share * errors[j][i];
        }
        const size_t lane = laneOf(k);
        for (int64_t i = 0; i < kBatch; ++i) {
          wanted[i] = roundToEven(std::min(std::max(wanted[i], std::max(lowest, below[lane][i])),
                                           std::min(highest, above[lane][i])));
          above[lane][i] -= std::max(wanted[i], 0.0F);
          below[lane][i] -= std::min(wanted[i], 0.0F);
          errors[k][i] -= wanted[i];
        }
        int8_t* levels = levels_.mutableValues<int8_t>().data() + first * matrix_.depth + start + k;
        for (int64_t i = 0; i < count; ++i)
          levels[i * matrix_.depth] = static_cast<int8_t>(wanted[i] + zero);
      }
    }
  }

  llvm::ArrayRef<const Node*> products_;
  const QuantizerContext& context_;
  WeightMatrix matrix_;
  Tensor weights_;
  Tensor levels_;
  std::vector<QuantizeOp> channels_;
  /// Only weights within a block make up for each other, which bounds the work and the rows needed.
  int64_t blockSize_;
  int64_t blocks_;
  /// By group and block.
  std::vector<Feedback> feedback_;
  int weightsPerLane_ = 0;
};

}  // namespace

RoundedConstant roundToNearest(const Tensor& tensor, std::vector<QuantizeOp> channels, int axis) {
  Tensor quantized(DType::Int8, tensor.dims);
  const std::span<const float> values = tensor.values<float>();
  const std::span<int8_t> levels = quantized.mutableValues<int8_t>();
  const size_t run = tensor.dims.product(axis + 1, tensor.dims.rank());
  for (size_t first = 0, channel = 0; first < values.size(); first += run, ++channel) {
    const QuantizeOp& quantize = channels[channel % channels.size()];
    for (size_t i = first; i < first + run; ++i) levels[i] = quantize.apply(values[i]);
  }
  return {std::move(quantized), std::move(channels)};
}

RoundedConstant roundWeight(llvm::ArrayRef<const Node*> products, std::vector<QuantizeOp> channels,
                            double activationError, const QuantizerContext& context) {
  const auto round = [&] {
    return WeightRounder(products, channels, context).run(activationError);
  };
  const RowSample* rows = products.size() == 1 ? context.statistics.rowsOf(*products[0]) : nullptr;
  if (!rows) return round();
  Digest digest;
  addProduct(digest, *products[0], context);
  for (const QuantizeOp& each : channels)
    digest.addNumbers({each.scale, static_cast<double>(each.zeroPoint),
                       static_cast<double>(each.min), static_cast<double>(each.max)});
  return rows->remembered("rounded " + products[0]->name(), digest.addNumbers({activationError}),
                          round);
}

void addProduct(Digest& digest, const Node& product, const QuantizerContext& context) {
  const Tensor& weight = *product.operand(1)->constant();
  const Target::WeightLimits limits = context.target.weightLimits(product);
  std::string settings = fmt::format(
      "{} {} {} {} {} {} {}", macsOf(product), context.target.name(), nameOf(context.effort),
      limits.weightsPerLane, limits.needsLanes, context.isDynamic(product), weight.dims.str());
  Settings::forEach([&]<class T>(const char* /*name*/, T Settings::*member) {
    const T& value = context.settings.of(product).*member;
    if constexpr (std::is_enum_v<T>) {
      settings += nameOf(value);
    } else {
      settings += fmt::format(" {} ", value);
    }
  });
  digest.add(weight.data, weight.bytes()).add(settings.data(), settings.size());
}

}  // namespace q8c
