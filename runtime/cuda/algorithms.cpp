#include "runtime/cuda/algorithms.h"

#include <array>
#include <map>
#include <mutex>

#include "runtime/cuda/errors.h"

// cuBLASLt's matrices are column-major, so it sees each of a Gemm's transposed. It computes
// D = transpose(A) * B, which it calls TN, where A is `right`, B is `left` and D is `sums`.
namespace q8c::cuda::detail {
namespace {

constexpr int kMaxOffers = 16;
constexpr uint64_t kMaxWorkspaceBytes = uint64_t{32} << 20;
constexpr size_t kMaxRememberedShapes = 4096;

constexpr uint64_t kExactArithmetic = ~(CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_16F |
                                        CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_32F |
                                        CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_64F);
constexpr uint64_t kTensorCores = kExactArithmetic & ~CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA;

// The type of a value must be exactly the one that cublasLt.h gives for its attribute.
template <class T>
Status set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute, T value) {
  return check(cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof value),
               "describe a batch");
}

template <class T>
Status set(cublasLtMatmulPreference_t wishes, cublasLtMatmulPreferenceAttributes_t attribute,
           T value) {
  return check(cublasLtMatmulPreferenceSetAttribute(wishes, attribute, &value, sizeof value),
               "set a preference");
}

/// A question mark if this algorithm has no such setting.
template <class T>
std::string settingOf(const cublasLtMatmulAlgo_t& algorithm,
                      cublasLtMatmulAlgoConfigAttributes_t attribute) {
  T value = 0;
  size_t written = 0;
  const cublasStatus_t code =
      cublasLtMatmulAlgoConfigGetAttribute(&algorithm, attribute, &value, sizeof value, &written);
  return code == CUBLAS_STATUS_SUCCESS ? std::to_string(value) : "?";
}

std::string nameOf(const cublasLtMatmulAlgo_t& algorithm) {
  return fmt::format("algorithm {} tile {} stages {} split {},{} swizzle {} option {} shapes {},{}",
                     settingOf<int32_t>(algorithm, CUBLASLT_ALGO_CONFIG_ID),
                     settingOf<uint32_t>(algorithm, CUBLASLT_ALGO_CONFIG_TILE_ID),
                     settingOf<uint32_t>(algorithm, CUBLASLT_ALGO_CONFIG_STAGES_ID),
                     settingOf<int32_t>(algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM),
                     settingOf<uint32_t>(algorithm, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME),
                     settingOf<uint32_t>(algorithm, CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING),
                     settingOf<uint32_t>(algorithm, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION),
                     settingOf<uint16_t>(algorithm, CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID),
                     settingOf<uint16_t>(algorithm, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID));
}

Status describeMatrices(cublasLtMatrixLayout_t layout, cudaDataType type, Index sizes,
                        GemmStrides strides) {
  Q8C_TRY(check(cublasLtMatrixLayoutInit(layout, type, sizes.column, sizes.row, strides.row),
                "describe a matrix"));
  Q8C_TRY(set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(sizes.batch)));
  return set<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, strides.batch);
}

/// On compute capability 12, cuBLASLt 13.1 and later read past an operand that batches share.
bool mayReadTooFar(const Gpu& gpu, const GemmShape& shape) {
  return gpu.generation == 12 && shape.batches > 1 &&
         (shape.left.batch < shape.rows * shape.left.row ||
          shape.right.batch < shape.columns * shape.right.row);
}

}  // namespace

Result<std::shared_ptr<const Algorithms>> Algorithms::of(const Gpu& gpu, const GemmShape& shape) {
  using Key = std::pair<int, GemmShape>;
  static std::mutex mutex;
  // Never destroyed, like the GPUs.
  static auto& remembered = *new std::map<Key, std::shared_ptr<const Algorithms>>;
  const Key key{gpu.ordinal, shape};
  {
    const std::scoped_lock lock(mutex);
    if (const auto known = remembered.find(key); known != remembered.end()) return known->second;
  }
  const std::shared_ptr<Algorithms> algorithms(new Algorithms(gpu));
  Q8C_TRY(algorithms->prepare(shape));
  const std::scoped_lock lock(mutex);
  if (remembered.size() >= kMaxRememberedShapes) remembered.clear();
  return remembered.emplace(key, algorithms).first->second;
}

Status Algorithms::prepare(const GemmShape& shape) {
  if (mayReadTooFar(*gpu_, shape)) return {};
  Q8C_TRY(describe(shape));
  Q8C_TRY(findOffers(kTensorCores));
  // A refused batch comes back matrix by matrix, which the tensor cores may yet take.
  if (empty() && shape.batches == 1) Q8C_TRY(findOffers(kExactArithmetic));
  contest_ = {gpu_->name, problemOf(shape), {}};
  for (const auto& offer : offers_) contest_.algorithms.push_back(nameOf(offer.algo));
  return {};
}

Status Algorithms::describe(const GemmShape& shape) {
  Q8C_TRY(check(cublasLtMatmulDescInit(&operation_, CUBLAS_COMPUTE_32I, CUDA_R_32I),
                "describe a product"));
  const int32_t transpose = CUBLAS_OP_T;
  Q8C_TRY(check(cublasLtMatmulDescSetAttribute(&operation_, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                               sizeof transpose),
                "describe a product"));
  Q8C_TRY(
      describeMatrices(&left_, CUDA_R_8I, {shape.batches, shape.rows, shape.depth}, shape.left));
  Q8C_TRY(describeMatrices(&right_, CUDA_R_8I, {shape.batches, shape.columns, shape.depth},
                           shape.right));
  return describeMatrices(&sums_, CUDA_R_32I, {shape.batches, shape.rows, shape.columns},
                          shape.sums);
}

Status Algorithms::findOffers(uint64_t allowedArithmetic) {
  cublasLtMatmulPreferenceOpaque_t wishes{};
  Q8C_TRY(check(cublasLtMatmulPreferenceInit(&wishes), "set a preference"));
  Q8C_TRY(set<uint64_t>(&wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMaxWorkspaceBytes));
  Q8C_TRY(set<uint64_t>(&wishes, CUBLASLT_MATMUL_PREF_IMPL_MASK, allowedArithmetic));
  // It would otherwise count on 256 bytes.
  for (const auto alignment :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    Q8C_TRY(set<uint32_t>(&wishes, alignment, kChunkBytes));
  }

  std::array<cublasLtMatmulHeuristicResult_t, kMaxOffers> offers{};
  int count = 0;
  const cublasStatus_t code =
      cublasLtMatmulAlgoGetHeuristic(gpu_->blas, &operation_, &right_, &left_, &sums_, &sums_,
                                     &wishes, kMaxOffers, offers.data(), &count);
  if (code == CUBLAS_STATUS_NOT_SUPPORTED) return {};
  Q8C_TRY(check(code, "list its algorithms"));
  for (int i = 0; i < count; ++i) {
    if (offers[i].state == CUBLAS_STATUS_SUCCESS) offers_.push_back(offers[i]);
  }
  return {};
}

Result<bool> Algorithms::tryRun(size_t algorithm, const Gemm& gemm, cudaStream_t stream) const {
  const cublasLtMatmulHeuristicResult_t& offer = offers_[algorithm];
  const Temporary workspace = Q8C_TRY(gpu_->temporaries->allocate(offer.workspaceSize, stream));
  const int32_t alpha = 1;
  const int32_t beta = 0;
  const cublasStatus_t code = cublasLtMatmul(
      gpu_->blas, &operation_, &alpha, gemm.right, &right_, gemm.left, &left_, &beta, gemm.sums,
      &sums_, gemm.sums, &sums_, &offer.algo, workspace.get(), offer.workspaceSize, stream);
  if (code == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  Q8C_TRY(check(code, "multiply"));
  return true;
}

}  // namespace q8c::cuda::detail
