#include <bit>
#include <cmath>

#include "runtime/kernels/factories.h"
#include "runtime/kernels/work.h"

// Ops that take the lines along one axis in order: scans, searches and sorts.
namespace q8c::kernels {
namespace {

/// Lines that lie side by side, so that a step along them reads `count` dense elements.
struct Lines {
  int64_t length;
  int64_t stride;
  int64_t count;
  /// Where the first line starts, and its number among all lines.
  int64_t start;
  int64_t number;
};

void forEachLines(const KernelCall& call, int64_t axis, int64_t maxCount,
                  FunctionRef<void(const Lines& lines, int thread)> run) {
  const Dims& dims = call.inputs[0].dims;
  const int64_t length = dims[axis];
  const int64_t stride = dims.product(axis + 1, dims.rank());
  const int64_t groups = divideUp(stride, maxCount);
  forEachItem(call.pool, dims.product(0, axis) * groups, length * std::min(stride, maxCount),
              [&](int64_t item, int thread) {
                const int64_t outer = item / groups;
                const int64_t column = item % groups * maxCount;
                run({length, stride, std::min(maxCount, stride - column),
                     outer * length * stride + column, outer * stride + column},
                    thread);
              });
}

class ScanKernel final : public Kernel {
 public:
  ScanKernel(const ScanOp& op, const Request& request)
      : axis_(op.axis), fold_(request.loops.fold(op.fn, request.dtype(0))) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const TensorView& x = call.inputs[0];
    forEachLines(call, axis_, kMaxScanColumns, [&](const Lines& lines, int /*thread*/) {
      const int64_t offset = lines.start * widthOf(x.dtype);
      fold_.scan(bytesOf(x) + offset, lines.length, lines.stride, lines.count,
                 static_cast<std::byte*>(call.result) + offset);
    });
    return {};
  }

 private:
  int64_t axis_;
  Fold fold_;
};

/// Finds each line's extreme with a vectorized fold, which keeps NaN, and then its first place.
template <class T>
class ArgExtremeKernel final : public Kernel {
 public:
  ArgExtremeKernel(const ArgExtremeOp& op, const Request& request)
      : axis_(op.axis),
        fold_(request.loops.fold(op.largest ? ReduceFn::Max : ReduceFn::Min, request.dtype(0))) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    constexpr int64_t kMaxLines = 256;
    forEachLines(call, axis_, kMaxLines, [&](const Lines& lines, int /*thread*/) {
      const T* x = call.inputs[0].values<T>().data() + lines.start;
      T extremes[kMaxLines];
      if (lines.stride == 1) {
        fold_.run(extremes, true, x, lines.length);
      } else {
        fold_.rows(extremes, true, x, lines.length, lines.stride, lines.count);
      }
      for (int64_t line = 0; line < lines.count; ++line) {
        int64_t index = 0;
        while (!matches(x[index * lines.stride + line], extremes[line])) ++index;
        static_cast<int64_t*>(call.result)[lines.number + line] = index;
      }
    });
    return {};
  }

 private:
  static bool matches(T element, T extreme) { return element == extreme || std::isnan(element); }

  int64_t axis_;
  Fold fold_;
};

/// An integer that sorts as the element does.
template <class T>
int64_t sortKey(T element) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(element)) return INT64_MAX;
    const int64_t magnitude = std::bit_cast<int32_t>(std::abs(element));
    return element < 0 ? -magnitude : magnitude;
  } else {
    return element;
  }
}

/// Sorts keys paired with their indices, which is stable without std::stable_sort's allocation.
class ArgSortKernel final : public Kernel {
 public:
  explicit ArgSortKernel(const ArgSortOp& op) : op_(op) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> /*inputs*/, const Dims& resultDims,
                                    int threads) const override {
    return buffers(resultDims).bytes * threads;
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const TensorView& x = call.inputs[0];
    forEachLines(call, op_.axis, 1, [&](const Lines& line, int thread) {
      auto* entries = reinterpret_cast<Entry*>(buffers(x.dims).of(thread, call.scratch));
      withStorageType(x.dtype, [&]<class T>(T) {
        const T* elements = x.values<T>().data() + line.start;
        for (int64_t i = 0; i < line.length; ++i) {
          const int64_t key = sortKey(elements[i * line.stride]);
          entries[i] = {op_.descending ? ~key : key, i};
        }
      });
      std::sort(entries, entries + line.length);
      int64_t* result = static_cast<int64_t*>(call.result) + line.start;
      for (int64_t i = 0; i < line.length; ++i) result[i * line.stride] = entries[i].second;
    });
    return {};
  }

 private:
  using Entry = std::pair<int64_t, int64_t>;

  [[nodiscard]] ScratchLayout::PerThread buffers(const Dims& dims) const {
    return ScratchLayout().addPerThread(dims[op_.axis] * int64_t{sizeof(Entry)}, 1);
  }

  ArgSortOp op_;
};

}  // namespace

KernelPtr make(const ScanOp& op, const Request& request) {
  return std::make_unique<ScanKernel>(op, request);
}

KernelPtr make(const ArgExtremeOp& op, const Request& request) {
  return withStorageType(request.dtype(0), [&]<class T>(T) -> KernelPtr {
    return std::make_unique<ArgExtremeKernel<T>>(op, request);
  });
}

KernelPtr make(const ArgSortOp& op, const Request& /*request*/) {
  return std::make_unique<ArgSortKernel>(op);
}

}  // namespace q8c::kernels
