// Temporary memory on GPUs with and without pools, against a model of the CUDA runtime.

#include "runtime/cuda/temporaries.h"

#include <array>
#include <random>

#include "tests/cuda/model_runtime.h"
#include "tests/support/testing.h"

namespace q8c::cuda::detail {
namespace {

using namespace testing;

constexpr size_t kMiB = size_t{1} << 20;

struct WithModel {
  /// Queues work on a temporary, and gives the address that it had.
  void* useOnce(size_t bytes, CUstream_st& stream) {
    const Temporary memory = must(temporaries->allocate(bytes, &stream));
    runtime.use(memory.get(), bytes, stream);
    return memory.get();
  }

  std::array<CUstream_st, 3> streams;
  ModelRuntime runtime;
  std::unique_ptr<Temporaries> temporaries = must(Temporaries::on(0));
};

TEST_CASE_METHOD(WithModel, "a GPU that has pools uses one, and may be captured") {
  runtime.hasPools = true;
  temporaries = must(Temporaries::on(0));
  streams[0].isCapturing = true;
  CHECK(useOnce(100, streams[0]) != nullptr);
  CHECK(runtime.pools == 1);
  CHECK(runtime.plainAllocations == 0);
  CHECK(runtime.heldBytes() == 0);
}

TEST_CASE_METHOD(WithModel, "without pools, repeated products neither allocate nor wait") {
  for (size_t call = 0; call < 10; ++call) {
    const Temporary small = must(temporaries->allocate(1000 + call, streams.data()));
    CHECK(useOnce(5 * kMiB, streams[0]) != small.get());
  }
  CHECK(runtime.plainAllocations == 2);
  CHECK(runtime.hostWaits == 0);
}

TEST_CASE_METHOD(WithModel, "another stream gets a block only once its work is done") {
  const void* first = useOnce(100, streams[0]);
  CHECK(useOnce(100, streams[1]) != first);
  CHECK(runtime.lastError == cudaSuccess);
  cudaStreamSynchronize(streams.data());
  CHECK(useOnce(100, streams[2]) == first);
}

TEST_CASE_METHOD(WithModel, "streams in any order share at most 256 MiB between calls") {
  std::mt19937 random(0);
  for (int call = 0; call < 2000; ++call) {
    useOnce(1 + random() % (kMiB << (random() % 10)), streams[random() % 3]);
    if (random() % 8 == 0) cudaStreamSynchronize(&streams[random() % 3]);
    REQUIRE(runtime.heldBytes() <= 256 * kMiB);
  }
}

TEST_CASE_METHOD(WithModel, "kept blocks make way before memory is said to be exhausted") {
  runtime.capacity = 10 * kMiB;
  useOnce(4 * kMiB, streams[0]);
  useOnce(8 * kMiB, streams[0]);
  CHECK(runtime.lastError == cudaSuccess);
  checkFails(temporaries->allocate(11 * kMiB, streams.data()), "out of memory");
  CHECK(useOnce(kMiB, streams[0]) != nullptr);
}

TEST_CASE_METHOD(WithModel, "a block whose last use is unknown is waited for and freed") {
  runtime.recordsEvents = false;
  useOnce(100, streams[0]);
  CHECK(streams[0].done == 1);
  CHECK(runtime.heldBytes() == 0);
}

TEST_CASE_METHOD(WithModel, "without pools a graph gets no temporary") {
  useOnce(100, streams[0]);
  streams[0].isCapturing = true;
  checkFails(temporaries->allocate(100, streams.data()), "call it outside the capture");
  CHECK(must(temporaries->allocate(0, streams.data())) == nullptr);
}

}  // namespace
}  // namespace q8c::cuda::detail
