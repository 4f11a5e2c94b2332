#include <cuda_runtime_api.h>

#include <cstdlib>
#include <future>

#include "q8c/runtime/cuda/int_matmul.h"
#include "runtime/cuda/errors.h"
#include "runtime/cuda/gpu.h"
#include "tests/cuda/problem.h"
#include "tests/support/testing.h"

namespace q8c::cuda {
namespace {

using namespace testing;
using detail::check;

/// What ctest reports as skipped.
constexpr int kSkipped = 77;

struct WithGpu {
  WithGpu() {
    const cudaError_t code = cudaGetDeviceCount(&gpus);
    if (code == cudaSuccess && gpus > 0) return;
    fmt::print("Skipped, since there is no usable GPU: {}\n", detail::whyNoGpu(code));
    std::exit(kSkipped);
  }

  int gpus = 0;
};

/// A problem on the current GPU, with a stream that does not wait for the default one. It asserts
/// nothing, since Catch2 allows that on one thread only.
class Upload {
 public:
  static Result<Upload> of(const Case& c) {
    Upload upload(c);
    const std::span<std::byte> bytes = upload.problem_.memory();
    void* memory = nullptr;
    Q8C_TRY(check(cudaMalloc(&memory, bytes.size()), "allocate"));
    upload.memory_.reset(memory);
    cudaStream_t stream = nullptr;
    Q8C_TRY(check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream"));
    upload.stream_.reset(stream);
    Q8C_TRY(
        check(cudaMemcpyAsync(memory, bytes.data(), bytes.size(), cudaMemcpyHostToDevice, stream),
              "upload"));
    return upload;
  }

  [[nodiscard]] Stream stream() const { return stream_.get(); }
  [[nodiscard]] Arguments onGpu() const {
    return problem_.argumentsAt(static_cast<std::byte*>(memory_.get()));
  }
  [[nodiscard]] Arguments onHost() { return problem_.argumentsAt(problem_.memory().data()); }

  Status checkSolved() {
    const std::span<std::byte> bytes = problem_.memory();
    Q8C_TRY(check(cudaMemcpyAsync(bytes.data(), memory_.get(), bytes.size(), cudaMemcpyDeviceToHost,
                                  stream()),
                  "download"));
    Q8C_TRY(check(cudaStreamSynchronize(stream()), "finish"));
    return problem_.isSolved() ? Status() : makeError("the answer is wrong");
  }

 private:
  explicit Upload(const Case& c) : problem_(c) {}

  Problem problem_;
  std::unique_ptr<void, decltype(&cudaFree)> memory_{nullptr, cudaFree};
  std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> stream_{nullptr, cudaStreamDestroy};
};

template <class Operand>
Status multiply(const Arguments& arguments, const Operand& b, Stream stream,
                const MatmulOptions& options = {}) {
  const Matrices<int32_t>& m = arguments.result;
  if (!arguments.scales) return int_matmul(arguments.a, b, m, stream, options);
  const Matrices<float> floats{reinterpret_cast<float*>(m.data),
                               m.rows,
                               m.columns,
                               m.rowStride,
                               m.columnStride,
                               m.batches,
                               m.batchStride};
  return int_scaled_matmul(arguments.a, b, *arguments.scales, floats, stream, options);
}

Status solve(const Case& c, const MatmulOptions& options = {}) {
  Upload upload = Q8C_TRY(Upload::of(c));
  const Arguments arguments = upload.onGpu();
  if (c.isPacked) {
    // It is destroyed while its product may still be queued.
    const PackedMatrices b = Q8C_TRY(PackedMatrices::pack(arguments.b, upload.stream()));
    Q8C_TRY(multiply(arguments, b, upload.stream(), options));
  } else {
    Q8C_TRY(multiply(arguments, arguments.b, upload.stream(), options));
  }
  return upload.checkSolved();
}

Status solveAll(const std::vector<Case>& cases, const MatmulOptions& options = {}) {
  for (const Case& c : cases) Q8C_TRY(solve(c, options).within(describe(c)));
  return {};
}

void checkOk(const Status& status) {
  INFO((status.ok() ? "" : status.error().message));
  CHECK(status.ok());
}

const std::vector<Case> kLargeCases{
    {256, 512, 384},
    {1, 4096, 1024},
    {16, 16384, 32},
    {.rows = 197, .depth = 771, .columns = 333, .b = Layout::Rows, .scaling = Scaling::EachRow},
    {.rows = 64, .depth = 64, .columns = 64, .aBatches = 12, .bBatches = 12, .isPacked = true}};

TEST_CASE_METHOD(WithGpu, "products are exact for any sizes, strides, batches and scales") {
  checkOk(solveAll(mixedCases(2000)));
  checkOk(solveAll(kLargeCases));
  checkOk(solveAll(extremeCases()));
}

TEST_CASE_METHOD(WithGpu, "threads may multiply at once, on every GPU") {
  std::vector<std::future<Status>> threads;
  for (int thread = 0; thread < 4 * gpus; ++thread) {
    threads.push_back(std::async(std::launch::async, [gpu = thread % gpus]() -> Status {
      Q8C_TRY(check(cudaSetDevice(gpu), "select a GPU"));
      return solveAll(mixedCases(100));
    }));
  }
  for (auto& thread : threads) checkOk(thread.get());
}

TEST_CASE_METHOD(WithGpu, "products are the same without a memory pool, on several threads too") {
  detail::Temporaries& temporaries = *must(detail::currentGpu())->temporaries;
  temporaries.avoidsPool = true;
  checkOk(solveAll(kLargeCases));
  std::vector<std::future<Status>> threads(4);
  for (auto& thread : threads)
    thread = std::async(std::launch::async, [] { return solveAll(mixedCases(100)); });
  for (auto& thread : threads) checkOk(thread.get());
  temporaries.avoidsPool = false;
}

TEST_CASE_METHOD(WithGpu, "tuning changes no result, and its cache is read again") {
  const TempFolder folder;
  int warnings = 0;
  const auto warn = [&](const std::string&) { ++warnings; };
  TuningCache tuned(folder.path("cache"), warn);
  checkOk(solveAll(kLargeCases, {.tuning = &tuned, .tunes = true}));
  must(tuned.save());
  const std::string text = readFile(folder.path("cache"));
  const std::string problem = "gemm 1x256x512x384 strides 0,512 0,512 0,384";
  const size_t entry = text.find("\t" + problem + "\talgorithm ");
  REQUIRE(entry != std::string::npos);

  TuningCache loaded(folder.path("cache"), warn);
  checkOk(solveAll(kLargeCases, {.tuning = &loaded}));
  CHECK(warnings == 0);

  const size_t line = text.rfind('\n', entry) + 1;
  loaded.record(text.substr(line, entry - line), problem, "algorithm of another release");
  checkOk(solveAll(kLargeCases, {.tuning = &loaded}));
  CHECK(warnings == 1);
}

TEST_CASE_METHOD(WithGpu, "memory that the GPU cannot use is refused, and does no harm") {
  Upload upload = must(Upload::of({.rows = 4,
                                   .depth = 16,
                                   .columns = 4,
                                   .scaling = Scaling::EachRow,
                                   .hasColumnScales = true,
                                   .hasBias = true}));
  const Arguments host = upload.onHost();
  const auto checkRefuses = [&](auto spoil, std::string_view message) {
    Arguments arguments = upload.onGpu();
    spoil(arguments);
    checkFails(multiply(arguments, arguments.b, upload.stream()), message);
  };
  checkRefuses([&](Arguments& x) { x.a = host.a; }, "a must be in the memory of the GPU");
  checkRefuses([&](Arguments& x) { x.b = host.b; }, "b must be in the memory of the GPU");
  checkRefuses([&](Arguments& x) { x.result = host.result; }, "the result must be in");
  checkRefuses([&](Arguments& x) { x.scales->rows = host.scales->rows; }, "row scales must be in");
  checkRefuses([&](Arguments& x) { x.scales->columns = host.scales->columns; },
               "column scales must be in");
  checkRefuses([&](Arguments& x) { x.scales->bias = host.scales->bias; }, "the bias must be in");
  checkFails(PackedMatrices::pack(host.b, upload.stream()), "b must be in the memory of the GPU");
  if (gpus > 1) {
    must(check(cudaSetDevice(1), "select a GPU"));
    checkRefuses([](Arguments&) {}, "not on GPU 0");
    must(check(cudaSetDevice(0), "select a GPU"));
  }

  must(multiply(upload.onGpu(), upload.onGpu().b, upload.stream()));
  checkOk(upload.checkSolved());
}

}  // namespace
}  // namespace q8c::cuda
