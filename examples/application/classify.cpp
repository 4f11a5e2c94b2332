// Runs the Fashion-MNIST program on a grey image.

#include <q8c/runtime.h>

#include <cstdio>

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const auto program = q8c::Program::load(argc > 1 ? argv[1] : "model.q8p");
  if (!program.ok()) return std::fprintf(stderr, "%s\n", program.error().message.c_str()), 1;

  q8c::Session session(*program, /*threads=*/2);
  const std::vector<float> pixels(28UL * 28, 0.5F);
  std::vector<float> scores(10);
  const auto ran = session.run({{q8c::DType::Float32, {1, 1, 28, 28}, pixels.data()}}, {scores});
  if (!ran.ok()) return std::fprintf(stderr, "%s\n", ran.error().message.c_str()), 1;

  for (const float score : scores) std::printf("%.4f\n", score);
}
