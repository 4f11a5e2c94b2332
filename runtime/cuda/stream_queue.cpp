#include "runtime/cuda/stream_queue.h"

#include "runtime/cuda/algorithms.h"
#include "runtime/cuda/errors.h"
#include "runtime/cuda/kernels.h"

namespace q8c::cuda::detail {
namespace {

/// Events resolve about half a microsecond, and a small GEMM takes only a few.
constexpr int kTimedRuns = 4;

using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

Result<Event> makeEvent() {
  cudaEvent_t event = nullptr;
  Q8C_TRY(check(cudaEventCreate(&event), "create an event"));
  return Event(event, cudaEventDestroy);
}

/// Every run writes the same sums, so the caller's own memory serves.
Result<double> timeRuns(const Algorithms& algorithms, size_t algorithm, const Gemm& gemm,
                        cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  Q8C_TRY(check(cudaStreamIsCapturing(stream, &capture), "query the stream"));
  if (capture != cudaStreamCaptureStatusNone)
    return makeError("cannot tune while the stream is captured into a graph; tune before that");

  const Event start = Q8C_TRY(makeEvent());
  const Event stop = Q8C_TRY(makeEvent());
  for (int run = 0; run <= kTimedRuns; ++run) {
    // The first run may have to load the kernel.
    if (run == 1) Q8C_TRY(check(cudaEventRecord(start.get(), stream), "record an event"));
    if (!Q8C_TRY(algorithms.tryRun(algorithm, gemm, stream))) return INFINITY;
  }
  Q8C_TRY(check(cudaEventRecord(stop.get(), stream), "record an event"));
  Q8C_TRY(check(cudaEventSynchronize(stop.get()), "finish the work on the stream"));
  float milliseconds = 0;
  Q8C_TRY(check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "time a product"));
  return milliseconds / 1e3 / kTimedRuns;
}

Result<size_t> tune(const Algorithms& algorithms, TuningCache& cache, const Gemm& gemm,
                    cudaStream_t stream) {
  Status status;
  const size_t winner = choose(algorithms.contest(), cache, [&](size_t algorithm) -> double {
    if (!status.ok()) return INFINITY;
    const Result<double> seconds = timeRuns(algorithms, algorithm, gemm, stream);
    if (seconds.ok()) return *seconds;
    status = seconds.error();
    return INFINITY;
  });
  if (!status.ok()) return status.error();
  return winner;
}

}  // namespace

Result<void*> StreamQueue::allocate(int64_t bytes) {
  Temporary memory = Q8C_TRY(gpu_->temporaries->allocate(bytes, stream_));
  return temporaries_.emplace_back(std::move(memory)).get();
}

Status StreamQueue::run(const Padding& work) {
  return check(launch(work, stream_), "launch the kernel that pads an operand");
}

Status StreamQueue::run(const Finishing& work) {
  return check(launch(work, stream_), "launch the kernel that writes the result");
}

Result<bool> StreamQueue::tryRun(const Gemm& gemm) {
  const std::shared_ptr<const Algorithms> algorithms = Q8C_TRY(Algorithms::of(*gpu_, gemm.shape));
  if (algorithms->empty()) return false;
  if (TuningCache* cache = options_.tuning) {
    const Contest& contest = algorithms->contest();
    const size_t chosen = options_.tunes ? Q8C_TRY(tune(*algorithms, *cache, gemm, stream_))
                                         : choose(contest, *cache, {});
    if (Q8C_TRY(algorithms->tryRun(chosen, gemm, stream_))) return true;
    cache->reject(contest.device, contest.problem);
  }
  for (size_t offer = 0; offer < algorithms->contest().algorithms.size(); ++offer) {
    if (Q8C_TRY(algorithms->tryRun(offer, gemm, stream_))) return true;
  }
  return false;
}

}  // namespace q8c::cuda::detail
