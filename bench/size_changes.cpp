// usage: size_changes PROGRAM LENGTH
// What a change of size costs, on one thread, for a program whose inputs are all [1, length] and
// accept ones, as a text encoder's are.

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "q8c/runtime.h"

namespace {

using q8c::Session;

constexpr int kRounds = 200;

double microsecondsOf(Session& session, int64_t length) {
  std::vector<q8c::Tensor> tensors;
  for (const q8c::Port& input : session.program().signature().inputs)
    tensors.push_back(q8c::Tensor::filled(input.type.dtype, {1, length}, 1));
  const std::vector<q8c::TensorView> inputs(tensors.begin(), tensors.end());
  const auto start = std::chrono::steady_clock::now();
  const auto outputs = session.run(inputs);
  const auto end = std::chrono::steady_clock::now();
  if (outputs.ok()) return std::chrono::duration<double, std::micro>(end - start).count();
  fmt::print(stderr, "{}\n", outputs.error().message);
  std::exit(1);
}

double medianOf(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  const auto program = q8c::Program::load(argc == 3 ? argv[1] : "");
  if (!program.ok()) return fmt::print(stderr, "usage: size_changes PROGRAM LENGTH\n"), 2;
  const int64_t length = std::strtol(argv[2], nullptr, 10);
  std::vector<double> steady;
  std::vector<double> alternating;
  std::vector<double> unseen;
  for (int round = 0; round < kRounds; ++round) {
    Session session(*program);
    for (int warming = 0; warming < 3; ++warming) microsecondsOf(session, length + 1);
    unseen.push_back(microsecondsOf(session, length));
    microsecondsOf(session, length);
    steady.push_back(microsecondsOf(session, length));
    microsecondsOf(session, length + 1);
    alternating.push_back(microsecondsOf(session, length));
  }
  const double base = medianOf(steady);
  fmt::print("steady {:.1f} us, alternating {:.3f}x, not seen before {:.3f}x\n", base,
             medianOf(alternating) / base, medianOf(unseen) / base);
}
