// usage: run_seeded PROGRAM ISA THREADS OUTPUT
// Runs a program on inputs that are the same on every machine, and writes its outputs' bytes to a
// file. It needs only the runtime, so it cross-builds.

#include <cstdio>
#include <random>

#include "q8c/runtime/write_file.h"
#include "runtime/execution/executor.h"

namespace q8c {
namespace {

/// The standard fixes a generator's bits, but not what a distribution makes of them.
Tensor seededInput(const TensorType& type, std::mt19937& bits) {
  Tensor input(type.dtype, type.exampleDims());
  withStorageType(type.dtype, [&]<class T>(T) {
    for (T& element : input.mutableValues<T>()) {
      if constexpr (std::is_floating_point_v<T>) {
        element = static_cast<float>(bits() >> 8) * 0x1p-22F - 2;
      } else {
        element = static_cast<T>(type.dtype == DType::Int8 ? bits() : bits() & 1);
      }
    }
  });
  return input;
}

Status run(const std::vector<std::string>& arguments) {
  const std::optional<Isa> isa =
      arguments.size() == 4 ? parseEnum<Isa>(arguments[1]) : std::nullopt;
  if (!isa) return makeError("usage: run_seeded PROGRAM ISA THREADS OUTPUT");
  Executor session(Q8C_TRY(Executable::load(arguments[0], {*isa})), std::stoi(arguments[2]));
  std::mt19937 bits(0);
  std::vector<Tensor> inputs;
  for (const Port& port : session.program().signature().inputs)
    inputs.push_back(seededInput(port.type, bits));
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  std::vector<std::string_view> outputs;
  for (const TensorView& output : Q8C_TRY(session.run(views)))
    outputs.emplace_back(static_cast<const char*>(output.data), output.bytes());
  return writeFile(arguments[3], outputs);
}

}  // namespace
}  // namespace q8c

int main(int argc, char** argv) {
  try {
    const q8c::Status status = q8c::run({argv + 1, argv + argc});
    if (status.ok()) return 0;
    std::fprintf(stderr, "%s\n", status.error().message.c_str());
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
  }
  return 1;
}
