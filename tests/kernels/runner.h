#pragma once

#include <functional>
#include <vector>

#include "runtime/kernels/kernel.h"
#include "tests/kernels/kernel_sets.h"
#include "tests/support/testing.h"

namespace q8c::testing {

using Tensors = std::vector<Tensor>;

constexpr DType kAllDTypes[] = {DType::Bool,  DType::Uint8, DType::Int8,   DType::Int16,
                                DType::Int32, DType::Int64, DType::Float32};

/// What a kernel learns of its operands when it is made.
enum class Knowledge { Constants, Sizes, Symbols };

/// Runs one kernel, and checks that it allocates nothing and writes only within its buffers.
Result<Tensor> runKernel(const Op& op, const Tensors& inputs, Isa isa = bestIsa(), int threads = 1,
                         Knowledge knowledge = Knowledge::Sizes);

Result<Tensor> runKernel(const Op& op, const Tensors& inputs, const KernelSet& set, int threads,
                         Knowledge knowledge, const kernels::Tactic& tactic = {});

/// The result on each of the kernelSets(), checked to have the same bytes at any thread
/// count and with any knowledge of the operands.
Tensors runOnEachIsa(const Op& op, const Tensors& inputs);

/// Checks every way of running the op.
void checkKernel(const Op& op, const Tensors& inputs, const Tensor& expected, double tolerance = 0);
/// Checks that the op fails on each instruction set and thread count.
void checkKernelFails(const Op& op, const Tensors& inputs, std::string_view part);

/// The position of an element, given its flat index.
Dims positionOf(int64_t index, const Dims& dims);
/// The flat index of the element that broadcasting puts at `position`.
int64_t indexOf(const Dims& position, const Dims& dims);
double at(const TensorView& tensor, const Dims& position);
/// The elements that differ from `position` only along `axes`.
std::vector<double> along(const Tensor& x, const Ints& axes, Dims position);

/// As randomTensor(), but with elements that a reference can hold in doubles.
Tensor randomExactTensor(DType dtype, const Dims& dims, unsigned seed);

/// A tensor of the op's result type whose elements come from `element`.
Tensor tabulate(const Op& op, const Tensors& inputs,
                const std::function<double(const Dims& position)>& element);

/// Arbitrary parameters under which a sum of about `typicalSum` steps stays within int8.
Q8Params sampleParams(DType result, double typicalSum, int64_t channels = 1);

/// The documented sequence from an exact sum to a result, spelled out.
double requantize(int64_t sum, double scaleOfSum, float bias, const Q8Params& params);

}  // namespace q8c::testing
