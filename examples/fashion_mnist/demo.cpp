// Quantizes the Fashion-MNIST model, then measures it in float and in int8.

#include <q8c/compiler.h>

#include <chrono>
#include <cstdio>
#include <filesystem>

namespace q8c {
namespace {

Result<Tensor> readArray(const std::string& path, const Signature& signature) {
  const std::vector<Call> calls = Q8C_TRY(readCalls(path, signature));
  if (calls.size() != 1) return makeError("{}: expected one batch", path);
  return calls[0][0];
}

Result<double> accuracyOf(Session& session, const Tensor& images, const Tensor& labels) {
  int correct = 0;
  for (int64_t image = 0; image < labels.elements(); ++image) {
    const auto scores = Q8C_TRY(session.run({images.rows(image, 1)}))[0].values<float>();
    const int64_t best = std::max_element(scores.begin(), scores.end()) - scores.begin();
    correct += best == labels.values<int64_t>()[image] ? 1 : 0;
  }
  return 100.0 * correct / static_cast<double>(labels.elements());
}

Result<double> medianMsOf(Session& session, const Tensor& image) {
  std::vector<double> times(1001);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    Q8C_TRY(session.run({image}));
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

Status printRow(std::string_view label, const Program& program, const std::string& path,
                const Tensor& images, const Tensor& labels) {
  Session session(program);
  const double accuracy = Q8C_TRY(accuracyOf(session, images, labels));
  const double milliseconds = Q8C_TRY(medianMsOf(session, images.rows(0, 1)));
  fmt::print("  {:<5}  {:7.1f}%  {:6} kB  {:5.3f} ms\n", label, accuracy,
             (std::filesystem::file_size(path) + 500) / 1000, milliseconds);
  return {};
}

Status runDemo(const std::string& folder, const std::string& programPath) {
  const std::string modelPath = folder + "/model.pt2";
  const Graph model = Q8C_TRY(importModel(modelPath));
  const Tensor samples = Q8C_TRY(readArray(folder + "/calibration.npz", model.signature()));
  const Call calibration{samples};
  Q8C_TRY(Q8C_TRY(Compilation::create(model, {calibration})).save(programPath));
  const Compilation inFloat = Q8C_TRY(
      Compilation::create(model, {calibration}, {.recipe = R"({"global": {"mode": "float"}})"}));

  const Tensor images = Q8C_TRY(readArray(folder + "/test_images.npz", model.signature()));
  const Signature ofLabels{{}, {{"labels", {DType::Int64, {images.dims[0]}}}}, {}};
  const Tensor labels = Q8C_TRY(readArray(folder + "/test_labels.npy", ofLabels));
  fmt::print("\nFashion-MNIST, calibrated on {} images\n\n         Accuracy  File size   Latency\n",
             samples.dims[0]);
  Q8C_TRY(printRow("float", Q8C_TRY(inFloat.program()), modelPath, images, labels));
  Q8C_TRY(printRow("int8", Q8C_TRY(Program::load(programPath)), programPath, images, labels));
  fmt::print(
      "\nAccuracy is on {} test images; latency is for one image on one thread ({}).\n"
      "The command line does the same:\n"
      "  q8c compile {} --calib {}/calibration.npz -o {}\n",
      labels.elements(), nameOf(bestIsa()), modelPath, folder, programPath);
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
