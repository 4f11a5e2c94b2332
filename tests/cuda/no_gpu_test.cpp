#include <cstdlib>

#include "q8c/runtime/cuda/int_matmul.h"
#include "tests/support/testing.h"

// The public header has to stand alone: this file is compiled without CUDA's.
namespace q8c::cuda {
namespace {

using testing::checkFails;

/// Hides any GPU. CUDA reads the variable at its first call.
struct WithoutGpu {
  WithoutGpu() { setenv("CUDA_VISIBLE_DEVICES", "-1", 1); }

  std::vector<int8_t> levels = std::vector<int8_t>(6, 1);
  std::vector<int32_t> sums = std::vector<int32_t>(4, -1);
  Int8Matrices a{levels.data(), 2, 3};
  Int8Matrices b{levels.data(), 3, 2};
  Matrices<int32_t> result{sums.data(), 2, 2};
};

TEST_CASE_METHOD(WithoutGpu, "without a GPU every call says so, and computes nothing") {
  const std::vector<float> scale{1};
  std::vector<float> values(4, -1);
  for (int attempt = 0; attempt < 2; ++attempt) {
    checkFails(int_matmul(a, b, result, nullptr), "there is no usable GPU");
    checkFails(int_scaled_matmul(a, b, {scale}, {values.data(), 2, 2}, nullptr),
               "there is no usable GPU");
    checkFails(PackedMatrices::pack(b, nullptr), "there is no usable GPU");
  }
  CHECK(sums == std::vector<int32_t>(4, -1));
  CHECK(values == std::vector<float>(4, -1));
}

TEST_CASE_METHOD(WithoutGpu, "bad arguments are refused before a GPU is needed") {
  const std::vector<float> scales(3);
  std::vector<float> values(4);
  checkFails(int_matmul(a, a, result, nullptr), "cannot multiply [2, 3] by [2, 3]");
  checkFails(int_matmul(a, b, {sums.data(), 2, 2, 0}, nullptr), "overlap");
  checkFails(int_matmul(a, b, result, nullptr, {.tunes = true}), "needs a cache");
  checkFails(int_scaled_matmul(a, b, {scales}, {values.data(), 2, 2}, nullptr),
             "3 row scales for 2 rows");
  checkFails(PackedMatrices::pack({levels.data(), kMaxIntMatmulDepth + 1, 1, 0}, nullptr),
             "overflow int32");
}

}  // namespace
}  // namespace q8c::cuda
