#pragma once

#include "compiler/pipeline.h"
#include "importers/data/calls/calls.h"
#include "q8c/importers/import.h"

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

// The driver's steps, for a model of one function.
Result<Graph> loadFloatGraph(const std::string& path, const ImportOptions& options = {});
Result<CompiledMethod> runPipeline(Graph graph, const PipelineOptions& options,
                                   const Statistics& statistics);
Result<std::shared_ptr<const Executable>> toExecutable(const Graph& graph, Isa isa = bestIsa());

/// Runs the float pipeline, and compiles with one calibration call.
CompiledMethod compileOn(Graph graph, const Call& inputs, const PipelineOptions& options = {});

Statistics calibrateOn(const Graph& graph, const std::vector<Call>& calls,
                       const PipelineOptions& options = {});

Call runListing(const Listing& listing, const Call& inputs, Isa isa = bestIsa(), int threads = 1);

double sqnrDb(const Tensor& expected, const Tensor& actual);

}  // namespace q8c::testing
