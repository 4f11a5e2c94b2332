// Quantizes the Fashion-MNIST model, then measures it in float and in int8.

#include <cstdio>
#include <filesystem>

#include "compiler/cpu_evaluator.h"
#include "compiler/formatting.h"
#include "compiler/latency.h"
#include "compiler/pipeline.h"
#include "compiler/report_text.h"
#include "importers/data/tensor_files.h"
#include "serializers/cpu/q8p_writer.h"

namespace q8c {
namespace {

Result<Tensor> readArray(const std::string& path) {
  const std::vector<NamedTensor> arrays = Q8C_TRY(readTensors(path));
  if (arrays.size() != 1) return makeError("{}: expected one array", path);
  return arrays[0].tensor;
}

int64_t countCorrect(const Tensor& logits, const Tensor& labels) {
  int64_t correct = 0;
  for (int64_t image = 0; image < labels.elements(); ++image) {
    const std::span<const float> scores = logits.rows(image, 1).values<float>();
    const int64_t best = std::max_element(scores.begin(), scores.end()) - scores.begin();
    correct += best == labels.values<int64_t>()[image] ? 1 : 0;
  }
  return correct;
}

Result<TableRow> measure(const std::string& label, const std::string& path,
                         std::shared_ptr<const Program> program, const Tensor& images,
                         const Tensor& labels) {
  Session session(std::move(program));
  const Tensor logits = Q8C_TRY(runAndCopy(session, {&images, 1}))[0];
  const Tensor oneImage = images.rows(0, 1);
  const Latency latency = Q8C_TRY(measureLatency(session, {&oneImage, 1}, {}));
  return TableRow{label, formatShare(countCorrect(logits, labels), labels.elements()),
                  withPrefix(static_cast<double>(std::filesystem::file_size(path)), "B"),
                  fmt::format("{:.3f} ms", latency.medianMs)};
}

Status runDemo(const std::string& folder, const std::string& programPath) {
  const std::string modelPath = folder + "/model.pt2";
  const Tensor calibration = Q8C_TRY(readArray(folder + "/calibration.npz"));
  const Tensor images = Q8C_TRY(readArray(folder + "/test_images.npz"));
  const Tensor labels = Q8C_TRY(readArray(folder + "/test_labels.npy"));

  const auto samples = [&](auto visit) { return visit({&calibration, 1}); };
  const Graph graph = Q8C_TRY(loadFloatGraph(modelPath));
  const Statistics statistics = Q8C_TRY(calibrate(graph, CpuEvaluator(), {}, samples));
  const Compiled compiled = Q8C_TRY(compile(graph.clone(), {}, statistics));
  Q8C_TRY(writeQ8p(programPath, compiled.listing));

  std::vector<TableRow> rows{{"", "Accuracy", "File size", "Latency"}};
  rows.push_back(Q8C_TRY(measure("float", modelPath, Q8C_TRY(toProgram(graph)), images, labels)));
  rows.push_back(
      Q8C_TRY(measure("int8", programPath, Q8C_TRY(Program::load(programPath)), images, labels)));
  fmt::print(
      "\nFashion-MNIST, calibrated on {} images: {} at a batch of {}\n\n{}\n"
      "Accuracy is on {} test images; latency is for one image on one thread ({}).\n"
      "The command line does the same:\n"
      "  q8c compile {} --calib {}/calibration.npz -o {}\n",
      calibration.dims[0], describeMacs(compiled.report), compiled.listing.symbols.at(0).example,
      formatTable(rows), labels.elements(), nameOf(bestIsa()), modelPath, folder, programPath);
  return {};
}

}  // namespace
}  // namespace q8c

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 3) {
    std::fputs("usage: fashion_mnist_demo EXAMPLE_FOLDER OUT.q8p\n", stderr);
    return 2;
  }
  const q8c::Status status = q8c::runDemo(argv[1], argv[2]);
  if (!status.ok()) fmt::print(stderr, "{}\n", status.error().message);
  return status.ok() ? 0 : 1;
}
