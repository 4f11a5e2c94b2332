#pragma once

#include <memory>
#include <span>
#include <string>

#include "q8c/runtime/isa.h"
#include "q8c/runtime/signature.h"

#pragma GCC visibility push(default)

namespace q8c {

class TuningCache;

namespace detail {
struct ProgramAccess;
struct ProgramParts;
}  // namespace detail

/// How a program is prepared for this machine. No choice changes an int8 result.
struct LoadOptions {
  Isa isa = bestIsa();
  /// Winograd's convolution is faster, but its weights take up to eight times the memory.
  bool winograd = true;
  /// Where steps that were compiled for Vulkan run: a device's number, part of its name, or "cpu".
  /// By default on the best device, or on the CPU if there is none.
  std::string device{};
  /// Where to look up the fastest way for each product. Only loading uses it.
  TuningCache* tuning = nullptr;
  /// Whether to time the ways for a product that `tuning` lacks, and record the winner there.
  bool tunes = false;
  /// How many threads sessions will have, since the winners depend on it.
  int tunedThreads = 1;
  /// A call fails if an input lies so far outside its calibrated range that int8 cuts off a large
  /// part of it. With this, it goes on with the input cut off.
  bool allowClipping = false;
};

/// A checked .q8p program with its weights packed for this CPU. It is immutable: copies share it,
/// and any number of sessions on any threads may run it.
///
/// A program may have several methods, which share its weights and state. It then has no signature
/// or report of its own, and method() gives the program that stands for one of them.
class Program {
 public:
  /// Reads the file, which may then be changed or removed.
  static Result<Program> load(const std::string& path, const LoadOptions& options = {});
  /// Takes a copy of the bytes of a .q8p file.
  static Result<Program> fromMemory(std::span<const std::byte> bytes,
                                    const LoadOptions& options = {});

  // Without moves, none is ever empty.
  Program(const Program&) = default;
  Program& operator=(const Program&) = default;

  [[nodiscard]] const std::vector<std::string>& methods() const;
  [[nodiscard]] Result<Program> method(std::string_view name) const;
  /// Whether a call may depend on earlier ones.
  [[nodiscard]] bool hasState() const;

  [[nodiscard]] const Signature& signature() const;
  /// What became of each node of the model, as JSON.
  [[nodiscard]] const std::string& report() const;
  /// The name of the Vulkan device that runs some of the steps; empty if none does.
  [[nodiscard]] std::string deviceName() const;
  /// Says why steps that were compiled for Vulkan run on the CPU unasked; otherwise empty.
  [[nodiscard]] const std::string& notice() const;

 private:
  friend struct detail::ProgramAccess;
  friend class Session;
  explicit Program(std::shared_ptr<const detail::ProgramParts> parts);

  std::shared_ptr<const detail::ProgramParts> parts_;
  /// Empty until one of several is chosen.
  std::optional<size_t> method_;
};

}  // namespace q8c

#pragma GCC visibility pop
