#include "q8c/runtime/program.h"

#include "runtime/executable.h"
#include "runtime/memory.h"
#include "runtime/q8p_reader.h"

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
  return Program(Q8C_TRY(Executable::load(path, kernelOptionsOf(options))));
}

Result<Program> Program::fromMemory(std::span<const std::byte> bytes, const LoadOptions& options) {
  const std::shared_ptr<std::byte> copy = allocateAligned(bytes.size());
  std::copy(bytes.begin(), bytes.end(), copy.get());
  Listing listing =
      Q8C_TRY(readQ8p({{reinterpret_cast<const char*>(copy.get()), bytes.size()}, copy})
                  .within("the program in memory"));
  return Program(Q8C_TRY(Executable::create(std::move(listing), kernelOptionsOf(options))));
}

const Signature& Program::signature() const { return executable_->signature(); }

const std::string& Program::report() const { return executable_->listing().report; }

std::string Program::deviceName() const { return executable_->deviceName(); }

const std::string& Program::notice() const { return executable_->notice(); }

}  // namespace q8c
