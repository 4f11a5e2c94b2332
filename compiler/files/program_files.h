#pragma once

#include "importers/data/calls/calls.h"
#include "q8c/runtime/program.h"
#include "runtime/execution/executable.h"

// Opening and saving .q8p files as the front ends do, with the user's tuning cache.
namespace q8c {

/// By its content or its suffix, so that a damaged program is reported as one.
Result<bool> isProgramFile(const std::string& path);

/// The one that is given, which may be empty for none, or else the user's own.
std::string tuningCachePath(const std::optional<std::string>& given);

/// `warn` hears of a cache that does not help, and of a fall back from Vulkan to the CPU.
Result<Executable::Methods> loadTuned(const std::string& path, KernelOptions options,
                                      const std::optional<std::string>& tuningCache,
                                      const Warn& warn);

/// A loaded program that can be saved again. It lacks the weights that its kernels have packed, so
/// it keeps its file open.
class Q8C_PRIVATE_EXPORT ProgramFile {
 public:
  static Result<ProgramFile> open(const std::string& path, const LoadOptions& options,
                                  const std::optional<std::string>& tuningCache, const Warn& warn);

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] Status save(const std::string& path) const;

 private:
  ProgramFile(const Program& program, OpenFile file) : program_(program), file_(std::move(file)) {}

  Program program_;
  OpenFile file_;
};

/// For a program that did not come from a file, and so has all its weights.
Q8C_PRIVATE_EXPORT Status saveProgram(const Program& program, const std::string& path);

}  // namespace q8c
