#include "runtime/kernels/factories.h"
#include "runtime/kernels/fused.h"
#include "runtime/kernels/products/requantization.h"
#include "runtime/kernels/tensors/broadcast.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

struct Map {
  MapLoop loop;
  DType resultType;
  MapParams params{};

  void operator()(std::span<const TensorView> inputs, const KernelCall& call) const {
    forEachDenseChunk(inputs, call, resultType,
                      [&](const void* const* dense, void* result, int64_t count) {
                        loop(dense, result, count, params);
                      });
  }
};

class ChainKernel final : public Kernel {
 public:
  ChainKernel(const Chain& chain, DType result, const Loops& loops)
      : chain_(chain), result_(result), loop_(loops.chain(result)) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    forEachDenseChunk(call.inputs, call, result_,
                      [&](const void* const* dense, void* result, int64_t count) {
                        if (!loop_(dense, result, count, chain_) && call.alarms != nullptr)
                          call.alarms->notFinite = true;
                      });
    return {};
  }

 private:
  Chain chain_;
  DType result_;
  ChainLoop loop_;
};

class MapKernel : public Kernel {
 public:
  explicit MapKernel(const Map& map) : map_(map) { assert(map.loop != nullptr); }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    map_(call.inputs, call);
    return {};
  }

 private:
  Map map_;
};

KernelPtr makeMap(const Map& map) { return std::make_unique<MapKernel>(map); }

class IntegerDivisionKernel final : public MapKernel {
 public:
  using MapKernel::MapKernel;

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const TensorView& divisors = call.inputs[1];
    const bool hasZero = withStorageType(divisors.dtype, [&]<class T>(T zero) {
      for (const T divisor : divisors.values<T>()) {
        if (divisor == zero) return true;
      }
      return false;
    });
    if (hasZero) return Error{"integer division by zero"};
    return MapKernel::run(call);
  }
};

class AssertKernel final : public Kernel {
 public:
  [[nodiscard]] Status run(const KernelCall& call) const override {
    const std::span<const uint8_t> holds = call.inputs[0].values<uint8_t>();
    if (std::ranges::find(holds, 0) != holds.end()) return Error{call.op.as<AssertOp>()->message};
    *static_cast<uint8_t*>(call.result) = 1;
    return {};
  }
};

class DequantizeKernel final : public Kernel {
 public:
  DequantizeKernel(DequantizeOp op, const Loops& loops)
      : op_(std::move(op)),
        map_{
            loops.dequantize, DType::Float32, {.aZeroPoint = static_cast<int32_t>(op_.zeroPoint)}} {
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    Dims dims;
    if (!op_.isPerTensor()) {
      dims.append(std::ssize(op_.scales));
      while (op_.axis + dims.rank() < call.resultDims.rank()) dims.append(1);
    }
    const TensorView inputs[] = {call.inputs[0], {DType::Float32, dims, op_.scales.data()}};
    map_(inputs, call);
    return {};
  }

 private:
  DequantizeOp op_;
  Map map_;
};

void lookUpFloats(const void* const* inputs, void* result, int64_t count,
                  const MapParams& /*params*/) {
  const auto* levels = static_cast<const int8_t*>(inputs[0]);
  const float* entryOfZero = static_cast<const float*>(inputs[1]) - INT8_MIN;
  for (int64_t i = 0; i < count; ++i) static_cast<float*>(result)[i] = entryOfZero[levels[i]];
}

class LookupKernel final : public Kernel {
 public:
  explicit LookupKernel(MapLoop loop) : loop_(loop) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    constexpr int64_t kItem = 8192;
    const int64_t count = call.resultDims.elements();
    const TensorView& table = call.inputs[1];
    forEachItem(call.pool, divideUp(count, kItem), kItem, [&](int64_t item, int /*thread*/) {
      const int64_t first = item * kItem;
      const void* inputs[] = {bytesOf(call.inputs[0]) + first, table.data};
      loop_(inputs, static_cast<std::byte*>(call.result) + first * widthOf(table.dtype),
            std::min(kItem, count - first), {});
    });
    return {};
  }

 private:
  MapLoop loop_;
};

}  // namespace

KernelPtr makeChain(const Chain& chain, DType result, Isa isa) {
  return std::make_unique<ChainKernel>(chain, result, loopsFor(isa));
}

KernelPtr make(const UnaryOp& op, const Request& request) {
  return makeMap({request.loops.unary(op.fn, request.dtype(0)), request.dtype(0)});
}

KernelPtr make(const BinaryOp& op, const Request& request) {
  const DType dtype = request.dtype(0);
  const Map map{request.loops.binary(op.fn, dtype), dtype};
  const bool divides = op.fn == BinaryFn::FloorDiv || op.fn == BinaryFn::TruncDiv ||
                       op.fn == BinaryFn::Remainder || op.fn == BinaryFn::Fmod;
  if (divides && !isFloat(dtype)) return std::make_unique<IntegerDivisionKernel>(map);
  return makeMap(map);
}

KernelPtr make(const CompareOp& op, const Request& request) {
  return makeMap({request.loops.compare(op.fn, request.dtype(0)), DType::Bool});
}

KernelPtr make(const ClampOp& op, const Request& request) {
  return makeMap({request.loops.clamp, DType::Float32, {.range = {op.min, op.max}}});
}

KernelPtr make(const WhereOp& /*op*/, const Request& request) {
  return makeMap({request.loops.where(request.dtype(1)), request.dtype(1)});
}

KernelPtr make(const CastOp& op, const Request& request) {
  return makeMap({request.loops.cast(request.dtype(0), op.dtype), op.dtype});
}

KernelPtr make(const AssertOp& /*op*/, const Request& /*request*/) {
  return std::make_unique<AssertKernel>();
}

KernelPtr make(const DequantizeOp& op, const Request& request) {
  return std::make_unique<DequantizeKernel>(op, request.loops);
}

KernelPtr make(const LookupOp& /*op*/, const Request& request) {
  return std::make_unique<LookupKernel>(isFloat(request.dtype(1)) ? lookUpFloats
                                                                  : request.loops.lookUp);
}

KernelPtr make(const Q8<BinaryOp>& op, const Request& request) {
  const Q8Params& q = op.params;
  const auto [aMultiplier, bMultiplier] = multipliersOf(op);
  const MapParams params{aMultiplier, bMultiplier, static_cast<int32_t>(q.aZeroPoint),
                         static_cast<int32_t>(q.bZeroPoint), resultRange(q)};
  const auto find = op.op.fn == BinaryFn::Mul ? request.loops.q8Mul : request.loops.q8Add;
  return makeMap({find(q.dtype), q.dtype, params});
}

}  // namespace q8c::kernels
