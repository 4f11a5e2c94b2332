// Times q8c::cuda::int_matmul and a plain cublasGemmEx in turns, on the same operands: a by rows
// and b by columns, which suits both. Prints Markdown.

#include <cublas_v2.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <random>
#include <vector>

#include "q8c/runtime/cuda/int_matmul.h"
#include "runtime/cuda/errors.h"

namespace q8c::cuda {
namespace {

using detail::check;

constexpr int kRounds = 31;
constexpr int kCallsPerTurn = 20;

struct GemmShape {
  int rows;
  int depth;
  int columns;
};

constexpr GemmShape kShapes[] = {{1, 4096, 4096},    {16, 4096, 4096},   {128, 768, 3072},
                                 {256, 256, 256},    {1024, 1024, 1024}, {2048, 2048, 2048},
                                 {4096, 4096, 4096}, {512, 4096, 11008}, {1, 4097, 4095},
                                 {197, 771, 333},    {1000, 1000, 1000}, {2047, 2049, 2051}};

template <class T>
using Buffer = std::unique_ptr<T, decltype(&cudaFree)>;

template <class T>
Result<Buffer<T>> upload(const std::vector<T>& values) {
  void* memory = nullptr;
  const size_t bytes = values.size() * sizeof(T);
  Q8C_TRY(check(cudaMalloc(&memory, bytes), "allocate"));
  Buffer<T> buffer(static_cast<T*>(memory), cudaFree);
  Q8C_TRY(check(cudaMemcpy(memory, values.data(), bytes, cudaMemcpyHostToDevice), "upload"));
  return buffer;
}

std::vector<int8_t> randomLevels(size_t count, unsigned seed) {
  std::mt19937 bits(seed);
  std::vector<int8_t> levels(count);
  for (int8_t& level : levels) level = static_cast<int8_t>(bits());
  return levels;
}

using Call = std::function<Status()>;

/// The sums that a call leaves in a cleared result.
Result<std::vector<int32_t>> sumsOf(const Call& call, const Matrices<int32_t>& result) {
  std::vector<int32_t> sums(result.rows * result.columns);
  const size_t bytes = sums.size() * sizeof(int32_t);
  Q8C_TRY(check(cudaMemset(result.data, 0, bytes), "clear the result"));
  Q8C_TRY(call());
  Q8C_TRY(check(cudaMemcpy(sums.data(), result.data, bytes, cudaMemcpyDeviceToHost), "download"));
  return sums;
}

/// By the host's clock, so that the cost of queueing counts where the GPU has to wait for it.
Result<double> microsecondsOf(const Call& call) {
  Q8C_TRY(check(cudaDeviceSynchronize(), "finish"));
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kCallsPerTurn; ++i) Q8C_TRY(call());
  Q8C_TRY(check(cudaDeviceSynchronize(), "finish"));
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  return time.count() / kCallsPerTurn;
}

Result<std::vector<double>> mediansInTurns(const std::vector<Call>& calls) {
  std::vector<std::vector<double>> times(calls.size());
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < calls.size(); ++i) times[i].push_back(Q8C_TRY(microsecondsOf(calls[i])));
  }
  std::vector<double> medians;
  for (std::vector<double>& ofCall : times) {
    std::sort(ofCall.begin(), ofCall.end());
    medians.push_back(ofCall[kRounds / 2]);
  }
  return medians;
}

cublasStatus_t plainGemm(cublasHandle_t blas, GemmShape shape, const int8_t* a, const int8_t* b,
                         int32_t* sums) {
  const int32_t alpha = 1;
  const int32_t beta = 0;
  return cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, shape.columns, shape.rows, shape.depth,
                      &alpha, b, CUDA_R_8I, shape.depth, a, CUDA_R_8I, shape.depth, &beta, sums,
                      CUDA_R_32I, shape.columns, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT);
}

Status printRow(cublasHandle_t blas, GemmShape shape) {
  const size_t rows = shape.rows;
  const size_t columns = shape.columns;
  const auto aMemory = Q8C_TRY(upload(randomLevels(rows * shape.depth, 1)));
  const auto bMemory = Q8C_TRY(upload(randomLevels(columns * shape.depth, 2)));
  const auto sumMemory = Q8C_TRY(upload(std::vector<int32_t>(rows * columns)));
  const auto valueMemory = Q8C_TRY(upload(std::vector<float>(rows * columns)));
  const auto scaleMemory = Q8C_TRY(upload(std::vector<float>(rows, 0.01F)));
  const Int8Matrices a{aMemory.get(), shape.rows, shape.depth};
  const Int8Matrices b = Int8Matrices{bMemory.get(), shape.columns, shape.depth}.transposed();
  const Matrices<int32_t> sums{sumMemory.get(), shape.rows, shape.columns};
  const Matrices<float> values{valueMemory.get(), shape.rows, shape.columns};
  const Scales scales{{scaleMemory.get(), rows}};
  const PackedMatrices packed = Q8C_TRY(PackedMatrices::pack(b, nullptr));
  TuningCache cache;

  std::vector<Call> calls{
      [&] { return int_matmul(a, b, sums, nullptr); },
      [&] { return int_matmul(a, packed, sums, nullptr); },
      [&] { return int_matmul(a, packed, sums, nullptr, {.tuning = &cache, .tunes = true}); }};
  const auto plain = [&] { return plainGemm(blas, shape, a.data, b.data, sums.data); };
  const bool hasPlain = plain() == CUBLAS_STATUS_SUCCESS;
  if (hasPlain) calls.emplace_back([&] { return check(plain(), "run cublasGemmEx"); });
  const std::vector<int32_t> expected = Q8C_TRY(sumsOf(calls.back(), sums));
  for (const Call& call : calls) {
    if (Q8C_TRY(sumsOf(call, sums)) != expected) return makeError("the results differ");
  }
  calls.emplace_back([&] { return int_scaled_matmul(a, packed, scales, values, nullptr); });

  const std::vector<double> times = Q8C_TRY(mediansInTurns(calls));
  fmt::print("| {}×{}×{} | {} | {:.1f} | {} | {:.1f} | {:.1f} | {:.1f} |\n", shape.rows,
             shape.depth, shape.columns, hasPlain ? fmt::format("{:.1f}", times[3]) : "refused",
             times[0], hasPlain ? fmt::format("{:.2f}", times[0] / times[3]) : "", times[1],
             times[2], times.back());
  return {};
}

Status printTable() {
  cudaDeviceProp gpu{};
  Q8C_TRY(check(cudaGetDeviceProperties(&gpu, 0), "describe the GPU"));
  cublasHandle_t blas = nullptr;
  Q8C_TRY(check(cublasCreate(&blas), "start"));
  const std::unique_ptr<cublasContext, decltype(&cublasDestroy)> owner(blas, cublasDestroy);

  fmt::print("{}, cuBLASLt {}. Microseconds a call, the median of {} turns.\n\n",
             std::string_view(gpu.name), cublasLtGetVersion(), kRounds);
  fmt::print(
      "| M×K×N | cuBLAS | `int_matmul` | Time over cuBLAS's | Packed | Packed, tuned | Packed, "
      "scaled |\n");
  fmt::print("|---|---:|---:|---:|---:|---:|---:|\n");
  for (const GemmShape& shape : kShapes) Q8C_TRY(printRow(blas, shape));
  return {};
}

}  // namespace
}  // namespace q8c::cuda

int main() {
  constexpr int kSkipped = 77;
  int gpus = 0;
  if (const cudaError_t code = cudaGetDeviceCount(&gpus); code != cudaSuccess || gpus == 0) {
    fmt::print(stderr, "Skipped, since there is no usable GPU: {}\n",
               q8c::cuda::detail::whyNoGpu(code));
    return kSkipped;
  }
  const q8c::Status status = q8c::cuda::printTable();
  if (status.ok()) return 0;
  fmt::print(stderr, "cuda_matmul_bench: {}\n", status.error().message);
  return 1;
}
