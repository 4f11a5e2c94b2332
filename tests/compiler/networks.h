#pragma once

#include "importers/data/formats/stored_tensor.h"
#include "tests/compiler/graphs.h"

// Small networks with seeded weights, for tests of the quantizer.
namespace q8c::testing {

/// Normal elements, times a factor for each entry of `axis` that cycles through `factors`.
Tensor normalTensor(const Dims& dims, unsigned seed, const Floats& factors = {1}, int axis = 0);

/// JSON nodes over the input x and the weights, which end in y, after the float pipeline.
Graph networkOf(const Dims& input, const std::vector<NamedTensor>& weights, std::string_view nodes);

/// fc1, act, fc2, in the modules body.0, body.1 and head, on x[256, 32].
Graph perceptron();

PipelineOptions optionsOf(std::string_view recipe, CpuTuning tuning = CpuTuning::Generic);

/// The first output's SQNR on inputs that calibration did not see.
double heldOutSqnrDb(const Graph& graph, const PipelineOptions& options, const Tensor& calibration,
                     const Tensor& input);

/// The steps of a program that have this op.
std::vector<Listing::Step> stepsOf(const Listing& listing, std::string_view op);

}  // namespace q8c::testing
