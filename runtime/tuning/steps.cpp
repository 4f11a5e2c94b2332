#include "runtime/tuning/steps.h"

#include <fmt/ranges.h>

#include <cstring>

#include "q8c/runtime/thread_pool.h"
#include "runtime/kernels/products/conv.h"
#include "runtime/kernels/products/weight_store.h"
#include "runtime/kernels/work.h"
#include "runtime/tuning/tactics.h"
#include "support/memory.h"

namespace q8c::tuning {
namespace {

using kernels::Algorithm;
using kernels::Tactic;

const ConvOp* convOf(const Op& op) {
  if (const auto* conv = op.as<Q8<ConvOp>>()) return &conv->op;
  if (const auto* conv = op.as<DynamicQ8<ConvOp>>()) return &conv->product.op;
  return nullptr;
}

const MatmulOp* matmulOf(const Op& op) {
  if (const auto* matmul = op.as<Q8<MatmulOp>>()) return &matmul->op;
  if (const auto* matmul = op.as<IntMatmulOp>()) return &matmul->op;
  if (const auto* matmul = op.as<DynamicQ8<MatmulOp>>()) return &matmul->product.op;
  return nullptr;
}

std::string describe(const Op& op, std::span<const KernelOperand> operands,
                     const TensorType& result, const KernelOptions& options) {
  const Dims a = operands[0].type.exampleDims();
  const Dims b = operands[1].type.exampleDims();
  std::string text =
      fmt::format("{} [{}] by [{}]{}", op.name(), fmt::join(a, ", "), fmt::join(b, ", "),
                  operands[1].constant != nullptr ? "" : " variable");
  if (const ConvOp* conv = convOf(op)) {
    const Sliding& sliding = conv->sliding;
    if (sliding.stride != Ints{1, 1})
      text += fmt::format(" stride {}", fmt::join(sliding.stride, ","));
    if (sliding.dilation != Ints{1, 1})
      text += fmt::format(" dilation {}", fmt::join(sliding.dilation, ","));
    if (sliding.padding != Ints{0, 0, 0, 0})
      text += fmt::format(" padding {}", fmt::join(sliding.padding, ","));
    if (!options.winograd && kernels::suitsWinograd(*conv, operands[1].constant))
      text += " no winograd";
  } else if (matmulOf(op)->transposeB) {
    text += " transposed";
  }
  return text + " to " + std::string(nameOf(result.dtype));
}

TacticSpace spaceOf(const Op& op, std::span<const KernelOperand> operands, const Dims& result,
                    const KernelOptions& options) {
  const kernels::Loops& loops = kernels::loopsFor(options.isa);
  const ConvOp* conv = convOf(op);
  if (conv != nullptr && kernels::isDepthwise(*conv, operands[1].type.shape))
    return loops.quads.convolve != nullptr ? TacticSpace{{Algorithm::Floats}} : TacticSpace{};
  TacticSpace space =
      spaceOfProduct(loops, result.elements() / result.back(), result.back(), options.tunedThreads);
  if (conv != nullptr && options.winograd && kernels::suitsWinograd(*conv, operands[1].constant)) {
    space.algorithms.insert(space.algorithms.end(),
                            {Algorithm::Direct, Algorithm::Winograd2, Algorithm::Winograd4});
  }
  return space;
}

/// Runs a step by itself, on made-up operands.
class StepBench {
 public:
  StepBench(const Op& op, std::span<const KernelOperand> operands, const TensorType& result,
            const KernelOptions& options)
      : op_(op),
        operands_(operands),
        options_(options),
        pool_(options.tunedThreads),
        result_(result.dtype, result.exampleDims()),
        ballast_(allocateAligned(ballastBytes() * pool_.threads())) {
    for (const KernelOperand& operand : operands) {
      inputs_.push_back(operand.constant != nullptr
                            ? *operand.constant
                            : Tensor::filled(operand.type.dtype,
                                             operand.type.bind(options.tunedSizes).exampleDims(),
                                             1));
    }
    views_.assign(inputs_.begin(), inputs_.end());
  }

  Trial prepare(const Tactic& tactic) {
    WeightStore store;
    const std::shared_ptr<Kernel> kernel = makeKernel(op_, operands_, options_, store, tactic);
    const auto scratch =
        allocateAligned(kernel->scratchBytes(views_, result_.dims, pool_.threads()));
    return [this, kernel, scratch] {
      evictWeights();
      return secondsOf([&] {
        // Only bad data fails, and ones are not.
        static_cast<void>(
            kernel->run({op_, views_, result_.dims, result_.mutableData(), scratch.get(), pool_}));
      });
    };
  }

 private:
  static int64_t ballastBytes() { return 2 * kernels::secondCacheBytes(); }

  /// Within a model, other layers have had the cores' caches since this one last ran.
  void evictWeights() {
    pool_.forEach(pool_.threads(), [&](int64_t task, int /*thread*/) {
      auto* bytes = reinterpret_cast<volatile char*>(ballast_.get() + task * ballastBytes());
      for (int64_t i = 0; i < ballastBytes(); i += kAlignment) bytes[i] = 0;
    });
  }

  const Op& op_;
  std::span<const KernelOperand> operands_;
  const KernelOptions& options_;
  ThreadPool pool_;
  std::vector<Tensor> inputs_;
  std::vector<TensorView> views_;
  Tensor result_;
  std::shared_ptr<std::byte> ballast_;
};

}  // namespace

Tactic tacticForStep(const Op& op, std::span<const KernelOperand> operands,
                     const KernelOptions& options) {
  // A float second operand is attention's, which runs fused.
  if (options.tuning == nullptr || (convOf(op) == nullptr && matmulOf(op) == nullptr) ||
      operands[1].type.dtype != DType::Int8) {
    return {};
  }
  std::vector<TensorType> types;
  for (const KernelOperand& operand : operands)
    types.push_back(
        {operand.type.dtype, toShape(operand.type.bind(options.tunedSizes).exampleDims())});
  const Result<TensorType> result = op.infer(types);
  if (!result.ok() || result->exampleDims().elements() == 0) return {};

  const auto search = [&] {
    StepBench bench(op, operands, *result, options);
    return findFastest(spaceOf(op, operands, result->exampleDims(), options),
                       [&](const Tactic& tactic) { return bench.prepare(tactic); });
  };
  // A product is prepared once for all sizes, so it goes by those of the example.
  return lookUp(*options.tuning, cpuDevice(options.isa, options.tunedThreads),
                describe(op, operands, *result, options),
                options.tunes ? FunctionRef<Tactic()>(search) : FunctionRef<Tactic()>());
}

}  // namespace q8c::tuning
