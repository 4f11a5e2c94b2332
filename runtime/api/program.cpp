#include "q8c/runtime/program.h"

#include <algorithm>

#include "runtime/api/program_access.h"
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

Program programOf(Executable::Methods methods, const LoadOptions& options) {
  return detail::ProgramAccess::wrap(std::move(methods),
                                     options.allowClipping ? Clipping::Allowed : Clipping::Fails);
}

const std::string& noText() {
  static const std::string none;
  return none;
}

}  // namespace

Program detail::ProgramAccess::wrap(Executable::Methods methods, Clipping clipping) {
  ProgramParts parts{std::move(methods), clipping};
  for (const auto& method : parts.methods) parts.names.push_back(method->listing().name);
  return Program(std::make_shared<const ProgramParts>(std::move(parts)));
}

Program::Program(std::shared_ptr<const detail::ProgramParts> parts) : parts_(std::move(parts)) {
  if (parts_->methods.size() == 1) method_ = 0;
}

Result<Program> Program::load(const std::string& path, const LoadOptions& options) {
  return programOf(Q8C_TRY(Executable::loadAll(path, kernelOptionsOf(options))), options);
}

Result<Program> Program::fromMemory(std::span<const std::byte> bytes, const LoadOptions& options) {
  const std::shared_ptr<std::byte> copy = allocateAligned(bytes.size());
  std::copy(bytes.begin(), bytes.end(), copy.get());
  const SharedBytes file{{reinterpret_cast<const char*>(copy.get()), bytes.size()}, copy};
  return programOf(
      Q8C_TRY(Executable::fromFile(file, kernelOptionsOf(options)).within("the program in memory")),
      options);
}

const std::vector<std::string>& Program::methods() const { return parts_->names; }

Result<Program> Program::method(std::string_view name) const {
  Program chosen = *this;
  chosen.method_ = Q8C_TRY(Executable::find(parts_->methods, name));
  return chosen;
}

bool Program::hasState() const {
  return std::ranges::any_of(parts_->methods,
                             [](const auto& method) { return !method->listing().states.empty(); });
}

const Signature& Program::signature() const {
  static const Signature none{};
  return method_ ? parts_->methods[*method_]->signature() : none;
}

const std::string& Program::report() const {
  return method_ ? parts_->methods[*method_]->listing().report : noText();
}

std::string Program::deviceName() const {
  for (const auto& method : parts_->methods) {
    if (std::string name = method->deviceName(); !name.empty()) return name;
  }
  return "";
}

const std::string& Program::notice() const {
  for (const auto& method : parts_->methods) {
    if (!method->notice().empty()) return method->notice();
  }
  return noText();
}

}  // namespace q8c
