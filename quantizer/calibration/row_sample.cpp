#include "quantizer/calibration/row_sample.h"

#include <llvm/Support/xxhash.h>

#include <bit>

namespace q8c {
namespace {

template <class T>
int64_t hashOf(std::span<const T> values) {
  return static_cast<int64_t>(
      llvm::xxHash64({reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()}));
}

uint16_t toBfloat16(float x) {
  return static_cast<uint16_t>((std::bit_cast<uint32_t>(x) + 0x8000) >> 16);
}
float fromBfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace

Digest& Digest::add(const void* bytes, size_t count) {
  const int64_t own = hashOf<uint8_t>({static_cast<const uint8_t*>(bytes), count});
  value_ = hashOf<int64_t>(std::array{own, static_cast<int64_t>(value_)});
  return *this;
}

RowSample::Rows& RowSample::rowsToChange() {
  if (shared_.use_count() > 1) shared_ = std::make_shared<Shared>(Shared{shared_->rows});
  shared_->results.clear();
  return shared_->rows;
}

bool RowSample::wants(int64_t hash) const {
  return (count() < capacity_ || hash < shared_->rows.rbegin()->first) &&
         !shared_->rows.contains(hash);
}

void RowSample::offer(int64_t hash, std::span<const float> row) {
  if (!wants(hash)) return;
  // Beyond this, sums of squares overflow.
  constexpr float kLargest = 1e16F;
  if (!std::all_of(row.begin(), row.end(), [](float x) { return std::abs(x) < kLargest; })) return;
  Rows& own = rowsToChange();
  std::vector<uint16_t>& kept = own[hash];
  kept.resize(row.size());
  std::transform(row.begin(), row.end(), kept.begin(), toBfloat16);
  if (count() > capacity_) own.erase(std::prev(own.end()));
}

void RowSample::observe(const Node& product, const TensorView& operand) {
  if (const auto* conv = product.as<ConvOp>()) {
    return observeWindows(*conv, product.operand(1)->constant()->dims, operand);
  }
  const std::span<const float> values = operand.values<float>();
  for (size_t first = 0; first < values.size(); first += depth_) {
    const std::span<const float> row = values.subspan(first, depth_);
    offer(hashOf(row), row);
  }
}

void RowSample::observeWindows(const ConvOp& conv, const Dims& kernel, const TensorView& images) {
  const Dims& dims = images.dims;
  const Sliding& sliding = conv.sliding;
  const auto lastStart = [&](int axis) {
    return dims[1 + axis] + sliding.padding[2 + axis] -
           (kernel[1 + axis] - 1) * sliding.dilation[axis] - 1;
  };
  Floats window(depth_);
  for (int64_t index = 0; index < dims[0]; ++index) {
    const std::span<const float> image =
        images.values<float>().subspan(index * dims.product(1, 4), dims.product(1, 4));
    const int64_t imageHash = hashOf(image);
    for (int64_t top = -sliding.padding[0]; top <= lastStart(0); top += sliding.stride[0]) {
      for (int64_t left = -sliding.padding[1]; left <= lastStart(1); left += sliding.stride[1]) {
        const int64_t hash = hashOf<int64_t>(std::array{imageHash, top, left});
        if (!wants(hash)) continue;
        std::fill(window.begin(), window.end(), 0.0F);
        for (int64_t tap = 0; tap < kernel[1] * kernel[2]; ++tap) {
          const int64_t y = top + tap / kernel[2] * sliding.dilation[0];
          const int64_t x = left + tap % kernel[2] * sliding.dilation[1];
          if (y < 0 || y >= dims[1] || x < 0 || x >= dims[2]) continue;
          std::copy_n(&image[(y * dims[2] + x) * dims[3]], dims[3], &window[tap * dims[3]]);
        }
        offer(hash, window);
      }
    }
  }
}

void RowSample::include(const RowSample& other) {
  capacity_ = std::min(capacity_, other.capacity_);
  Rows& own = rowsToChange();
  own.insert(other.shared_->rows.begin(), other.shared_->rows.end());
  while (count() > capacity_) own.erase(std::prev(own.end()));
}

Floats RowSample::rows(int64_t most) const {
  Floats values(std::min(most, count()) * depth_);
  auto row = shared_->rows.begin();
  for (auto to = values.begin(); to != values.end(); ++row) {
    to = std::transform(row->second.begin(), row->second.end(), to, fromBfloat16);
  }
  return values;
}

Floats RowSample::means() const {
  constexpr float kRowsOfDoubt = 4;
  Floats means(depth_);
  for (const auto& [hash, row] : shared_->rows) {
    for (int64_t i = 0; i < depth_; ++i) means[i] += fromBfloat16(row[i]);
  }
  const auto rows = static_cast<float>(count());
  for (float& mean : means) mean /= rows + kRowsOfDoubt / rows;
  return means;
}

RowSample RowSample::rescaled(const Floats& scales, const Floats& shifts) const {
  return remembered("rescaled", Digest().addAll(scales).addAll(shifts), [&] {
    RowSample sample = *this;
    for (auto& [hash, row] : sample.rowsToChange()) {
      for (size_t first = 0; first < row.size(); first += scales.size()) {
        for (size_t i = 0; i < scales.size(); ++i)
          row[first + i] = toBfloat16((fromBfloat16(row[first + i]) - shifts[i]) / scales[i]);
      }
    }
    return sample;
  });
}

}  // namespace q8c
