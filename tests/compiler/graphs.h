#pragma once

#include "compiler/pipeline.h"
#include "importers/data/calls/calls.h"

namespace q8c::testing {

/// Seeded inputs at the example sizes.
Call inputsFor(const Graph& graph, unsigned seed);

/// Runs a graph as it is on the scalar kernels, whose results are the same on every CPU.
Call evaluate(const Graph& graph, const Call& inputs);

/// Imports JSON text.
Graph parseGraph(std::string_view json);

/// Quantizes statically, with min-max observers and plain rounding, on the inputs of seeds 0 to 3.
void quantizeOnSeeds(Graph& graph);

void runPassesOn(Graph& graph, const std::vector<std::string>& names);

/// Runs the float pipeline, and compiles with one calibration call.
Compiled compileOn(Graph graph, const Call& inputs, const PipelineOptions& options = {});

Statistics calibrateOn(const Graph& graph, const std::vector<Call>& calls,
                       const PipelineOptions& options = {});

Call runListing(const Listing& listing, const Call& inputs, Isa isa = bestIsa(), int threads = 1);

double sqnrDb(const Tensor& expected, const Tensor& actual);

}  // namespace q8c::testing
