#include "tests/kernels/runner.h"

#include <cmath>
#include <cstring>

#include "q8c/runtime/thread_pool.h"
#include "runtime/kernels/factories.h"
#include "runtime/kernels/multiply_add.h"
#include "runtime/kernels/products/weight_store.h"
#include "support/memory.h"
#include "tests/support/allocations.h"

namespace q8c::testing {
namespace {

/// Bytes that are NaN as floats, with nothing after them that a sanitizer lets a kernel read.
class Buffer {
 public:
  /// It starts `margin` bytes after a cache line, and has `guard` bytes after it.
  Buffer(size_t bytes, size_t margin, size_t guard)
      : margin_(margin), bytes_(bytes), total_(margin + bytes + guard) {
    memory_ = allocateAligned(total_);
    std::memset(memory_.get(), 0xFF, total_);
  }

  [[nodiscard]] std::byte* data() const { return memory_.get() + margin_; }
  [[nodiscard]] bool isIntactOutside() const {
    const auto untouched = [](std::byte value) { return value == std::byte{0xFF}; };
    return std::all_of(memory_.get(), data(), untouched) &&
           std::all_of(data() + bytes_, memory_.get() + total_, untouched);
  }

 private:
  size_t margin_;
  size_t bytes_;
  size_t total_;
  std::shared_ptr<std::byte> memory_;
};

TensorType resultType(const Op& op, const Tensors& inputs) {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  return must(op.infer(types));
}

KernelOperand describe(const Tensor& input, size_t index, Knowledge knowledge) {
  KernelOperand operand{input.type()};
  if (knowledge == Knowledge::Constants && index > 0) operand.constant = &input;
  for (int axis = 0; knowledge == Knowledge::Symbols && axis < input.dims.rank(); ++axis) {
    if (input.dims[axis] == 1) continue;
    operand.type.shape[axis] = Size(Symbol{fmt::format("s{}_{}", index, axis), 0, 1 << 20, 5});
  }
  return operand;
}

}  // namespace

Result<Tensor> runKernel(const Op& op, const Tensors& inputs, Isa isa, int threads,
                         Knowledge knowledge) {
  return runKernel(op, inputs, {nameOf(isa), &kernels::loopsFor(isa)}, threads, knowledge);
}

Result<Tensor> runKernel(const Op& op, const Tensors& inputs, const KernelSet& set, int threads,
                         Knowledge knowledge, const kernels::Tactic& tactic) {
  std::vector<KernelOperand> operands;
  std::vector<TensorView> views;
  std::vector<Buffer> copies;
  for (const Tensor& input : inputs) {
    operands.push_back(describe(input, operands.size(), knowledge));
    views.push_back({input.dtype, input.dims, nullptr});
    copies.emplace_back(input.bytes(), byteWidth(input.dtype), 0);
    if (input.bytes() > 0) std::memcpy(copies.back().data(), input.data, input.bytes());
  }
  WeightStore store;
  const std::unique_ptr<Kernel> kernel =
      kernels::makeAny(op, {operands, kernels::loopsFor(*set.loops, tactic), store, true, tactic});
  const TensorType type = resultType(op, inputs);
  TensorView result{type.dtype, type.exampleDims()};
  // As a session does, since KernelCall promises a result that is not empty.
  if (result.elements() == 0) return Tensor(result.dtype, result.dims);
  const Buffer scratch(kernel->scratchBytes(views, result.dims, threads), kAlignment, kAlignment);
  const Buffer output(result.bytes(), byteWidth(type.dtype), kAlignment);
  for (size_t i = 0; i < views.size(); ++i) views[i].data = copies[i].data();

  ThreadPool pool(threads);
  const size_t allocationsBefore = allocationCount();
  Q8C_TRY(kernel->run({op, views, result.dims, output.data(), scratch.data(), pool}));
  const size_t allocationsAfter = allocationCount();
  CHECK(allocationsAfter == allocationsBefore);
  CHECK((scratch.isIntactOutside() && output.isIntactOutside()));
  result.data = output.data();
  return Tensor::copyOf(result);
}

Tensors runOnEachIsa(const Op& op, const Tensors& inputs) {
  Tensors results;
  const bool isInt8Product =
      (op.name().ends_with("matmul") || op.name().ends_with("conv")) && !op.is<MatmulOp, ConvOp>();
  for (const KernelSet& set : kernelSets(isInt8Product)) {
    INFO(set.name);
    results.push_back(must(runKernel(op, inputs, set, 1, Knowledge::Constants)));
    for (const Knowledge knowledge : {Knowledge::Constants, Knowledge::Sizes, Knowledge::Symbols}) {
      CAPTURE(knowledge);
      const int threads = knowledge == Knowledge::Sizes ? 1 : 3;
      checkClose(must(runKernel(op, inputs, set, threads, knowledge)), results.back(), 0);
    }
  }
  return results;
}

void checkKernel(const Op& op, const Tensors& inputs, const Tensor& expected, double tolerance) {
  std::string call(op.name());
  for (const Tensor& input : inputs) call += " " + input.type().str();
  INFO(call);
  for (const Tensor& result : runOnEachIsa(op, inputs)) checkClose(result, expected, tolerance);
}

void checkKernelFails(const Op& op, const Tensors& inputs, std::string_view part) {
  for (const Isa isa : availableIsas()) {
    for (const int threads : {1, 3}) checkFails(runKernel(op, inputs, isa, threads), part);
  }
}

Dims positionOf(int64_t index, const Dims& dims) {
  Dims position = dims;
  for (int axis = dims.rank() - 1; axis >= 0; --axis) {
    position[axis] = index % dims[axis];
    index /= dims[axis];
  }
  return position;
}

int64_t indexOf(const Dims& position, const Dims& dims) {
  int64_t index = 0;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (dims[axis] != 1)
      index = index * dims[axis] + position[axis + position.rank() - dims.rank()];
  }
  return index;
}

double at(const TensorView& tensor, const Dims& position) {
  return tensor.valueAt(indexOf(position, tensor.dims));
}

std::vector<double> along(const Tensor& x, const Ints& axes, Dims position) {
  Dims sizes;
  for (const int64_t axis : axes) sizes.append(x.dims[axis]);
  std::vector<double> values;
  for (int64_t index = 0; index < sizes.elements(); ++index) {
    const Dims offset = positionOf(index, sizes);
    for (int i = 0; i < sizes.rank(); ++i) position[axes[i]] = offset[i];
    values.push_back(at(x, position));
  }
  return values;
}

Tensor randomExactTensor(DType dtype, const Dims& dims, unsigned seed) {
  Tensor tensor = randomTensor(dtype, dims, seed);
  if (dtype == DType::Int64) {
    for (int64_t& value : tensor.mutableValues<int64_t>()) value >>= 12;
  }
  return tensor;
}

Tensor tabulate(const Op& op, const Tensors& inputs,
                const std::function<double(const Dims& position)>& element) {
  const TensorType type = resultType(op, inputs);
  Tensor result(type.dtype, type.exampleDims());
  withStorageType(type.dtype, [&]<class T>(T) {
    int64_t index = 0;
    for (T& value : result.mutableValues<T>()) {
      value = static_cast<T>(element(positionOf(index++, result.dims)));
    }
  });
  return result;
}

Q8Params sampleParams(DType result, double typicalSum, int64_t channels) {
  Q8Params params{.aScale = 0.37F, .aZeroPoint = -101, .bScales = {}, .bZeroPoint = 9};
  for (int64_t channel = 0; channel < channels; ++channel) {
    params.bScales.push_back(0.11F + 0.01F * static_cast<float>(channel % 7));
  }
  params.dtype = result;
  params.scale = static_cast<float>(typicalSum * 0.37 * 0.14 / 60);
  params.zeroPoint = -7;
  if (result == DType::Int8) params.min = -90.3F * params.scale;
  return params;
}

double requantize(int64_t sum, double scaleOfSum, float bias, const Q8Params& params) {
  const double unit = isFloat(params.dtype) ? 1 : params.scale;
  const auto inUnits = [&](double real) { return static_cast<float>(real / unit); };
  const float value =
      std::clamp(kernels::multiplyAdd(static_cast<float>(sum), inUnits(scaleOfSum), inUnits(bias)),
                 inUnits(params.min), inUnits(params.max));
  if (isFloat(params.dtype)) return value;
  return std::clamp(std::nearbyint(value) + static_cast<double>(params.zeroPoint), -128.0, 127.0);
}

}  // namespace q8c::testing
