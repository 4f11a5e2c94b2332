// usage: compile_with CASE MODEL OUTPUT [CALIBRATION]
// C++'s side of tests/package/test_front_ends.py, which describes the cases and makes their files.

#include <q8c/compiler.h>

using namespace q8c;

int main(int argc, char** argv) {
  const std::map<std::string, CompileOptions> cases{
      {"default", {}},
      {"backend", {.backend = "vulkan"}},
      {"target", {.target = CpuTuning::Generic}},
      {"fp16", {.backend = "qnn", .fp16 = true, .shape = {{"x", {2, 3, 8, 8}}}}},
      {"effort", {.effort = Effort::Fast}},
      {"threads", {.threads = 3}},
      {"load_plugin", {.loadPlugin = {"plugin.so"}}},
      {"report", {.report = "beside.json"}},
      {"require_int8", {.requireInt8 = {"conv2d", "linear"}}},
      {"method", {.method = "second"}},
      {"outputs", {.outputs = {"conv2d"}}},
      {"max_shape", {.backend = "xnnpack", .maxShape = {{"x", {5, 3, 8, 8}}}}},
      {"shape", {.shape = {{"x", {2, 3, 8, 8}}}}},
      {"batch", {.batch = 5, .observer = "moving_average"}},
      {"max_samples", {.maxSamples = 7}},
      {"statistics", {.statistics = {"seen.npz"}}},
      {"save_statistics", {.saveStatistics = "beside.npz"}},
      {"resize", {.images = {.resize = {8, 8}}}},
      {"crop", {.images = {.crop = {8}}}},
      {"interpolation", {.images = {.resize = {8}, .interpolation = Interpolation::Nearest}}},
      {"mean", {.images = {.crop = {8}, .mean = {0.485F, 0.456F, 0.406F}}}},
      {"std", {.images = {.crop = {8}, .deviation = {0.229F}}}},
      {"recipe", {.recipeFile = "recipe.json"}},
      {"preset", {.preset = Preset::Xnnpack}},
      {"keep_float", {.keepFloat = {"linear"}}},
      {"mode", {.mode = Mode::Dynamic}},
      {"observer", {.observer = "moving_average"}},
      {"weight_bits", {.weightBits = 4}},
      {"activation_bits", {.activationBits = 16}},
      {"symmetric", {.symmetric = true}},
      {"per_tensor", {.perTensor = true}},
      {"int8_inputs", {.int8Inputs = true}},
      {"int8_outputs", {.int8Outputs = true}},
      {"min_sqnr", {.minSqnr = 90}},
      {"max_drop", {.maxDrop = 0, .labels = "labels.npy"}},
      {"validate", {.minSqnr = 90, .validate = {{"other.npy"}}}},
      {"labels", {.maxDrop = 1, .validate = {{"other.npy"}}, .labels = "labels.npy"}}};
  if (argc < 4) return 2;
  CompileOptions options = cases.at(argv[1]);
  options.output = argv[3];
  const Result<Compilation> compilation =
      compile(argv[2], argc > 4 ? std::vector<Data>{{argv[4]}} : std::vector<Data>(), options);
  if (!compilation.ok()) fmt::print(stderr, "{}\n", compilation.error().message);
  return compilation.ok() ? 0 : 1;
}
