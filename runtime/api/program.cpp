#include "q8c/runtime/program.h"

#include "runtime/execution/executable.h"
#include "support/memory.h"

namespace q8c {
namespace {

KernelOptions kernelOptionsOf(const LoadOptions& options) {
  return {.isa = options.isa,
          .winograd = options.winograd,
          .tuning = options.tuning,
          .tunes = options.tunes,
          .tunedThreads = options.tunedThreads,
          .device = options.device};
}

}  // namespace

Result<Program> Program::load(const std::string& path, const LoadOptions& options) {
  return Program(Q8C_TRY(Executable::load(path, kernelOptionsOf(options))), options.allowClipping);
}

Result<Program> Program::fromMemory(std::span<const std::byte> bytes, const LoadOptions& options) {
  const std::shared_ptr<std::byte> copy = allocateAligned(bytes.size());
  std::copy(bytes.begin(), bytes.end(), copy.get());
  const SharedBytes file{{reinterpret_cast<const char*>(copy.get()), bytes.size()}, copy};
  return Program(
      Q8C_TRY(Executable::fromFile(file, kernelOptionsOf(options)).within("the program in memory")),
      options.allowClipping);
}

const Signature& Program::signature() const { return executable_->signature(); }

const std::string& Program::report() const { return executable_->listing().report; }

std::string Program::deviceName() const { return executable_->deviceName(); }

const std::string& Program::notice() const { return executable_->notice(); }

}  // namespace q8c
