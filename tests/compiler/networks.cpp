#include "tests/compiler/networks.h"

#include <random>

#include "importers/data/formats/tensor_files.h"
#include "quantizer/recipe/recipe_json.h"
#include "tests/support/testing.h"

namespace q8c::testing {

Tensor normalTensor(const Dims& dims, unsigned seed, const Floats& factors, int axis) {
  std::mt19937 random(seed);
  Floats values(dims.elements());
  for (size_t i = 0; i < values.size(); ++i) {
    // Unlike std::normal_distribution, a sum of uniforms is the same in every library.
    float sum = -6;
    for (int term = 0; term < 12; ++term) sum += static_cast<float>(random()) * 0x1p-32F;
    values[i] =
        sum * factors[i / dims.product(axis + 1, dims.rank()) % dims[axis] % factors.size()];
  }
  return Tensor::fromValues(dims, values);
}

Graph networkOf(const Dims& input, const std::vector<NamedTensor>& weights,
                std::string_view nodes) {
  TempFolder folder;
  must(writeNpz(folder.path("w.npz"), weights));
  return must(loadFloatGraph(folder.write(
      "g.json", fmt::format(R"({{"inputs": [{{"name": "x", "shape": {}}}], "weights": "w.npz",
      "nodes": [{}], "outputs": ["y"]}})",
                            input.str(), nodes))));
}

Graph perceptron() {
  return networkOf({256, 32}, {{"a", normalTensor({64, 32}, 1)}, {"b", normalTensor({16, 64}, 2)}},
                   R"(
      {"name": "fc1", "op": "aten.linear", "args": ["x", "a"], "module": "body.0", "module_types": ["my.Body", "torch.nn.Linear"]},
      {"name": "act", "op": "aten.relu_", "args": ["fc1"], "module": "body.1", "module_types": ["my.Body", "torch.nn.ReLU"]},
      {"name": "y", "op": "aten.linear", "args": ["act", "b"], "module": "head", "module_types": ["torch.nn.Linear"]})");
}

PipelineOptions optionsOf(std::string_view recipe, CpuTuning tuning) {
  return {{must(parseRecipe(recipe))}, {.tuning = tuning}};
}

double heldOutSqnrDb(const Graph& graph, const PipelineOptions& options, const Tensor& calibration,
                     const Tensor& input) {
  const CompiledMethod compiled = compileOn(graph.clone(), {calibration}, options);
  return sqnrDb(evaluate(graph, {input})[0], runListing(compiled.listing, {input})[0]);
}

std::vector<Listing::Step> stepsOf(const Listing& listing, std::string_view op) {
  std::vector<Listing::Step> steps = listing.steps;
  std::erase_if(steps, [&](const Listing::Step& step) { return step.op.name() != op; });
  return steps;
}

}  // namespace q8c::testing
