#pragma once

#include <memory>

#include "support/files.h"
#include "runtime/kernels/kernel_options.h"
#include "runtime/format/listing.h"

namespace q8c {

class Kernel;

namespace vulkan {
class Delegate;
}

/// What is behind a Program: a checked listing with its weights packed for one instruction set.
class Executable {
 public:
  static Result<std::shared_ptr<const Executable>> create(Listing listing,
                                                          const KernelOptions& options = {});
  /// Reads a .q8p file, which it does not need afterwards.
  static Result<std::shared_ptr<const Executable>> load(const std::string& path,
                                                        const KernelOptions& options = {});
  /// Takes over a copy of a .q8p file, and overwrites it.
  static Result<std::shared_ptr<const Executable>> fromFile(const SharedBytes& copy,
                                                            const KernelOptions& options = {});

  ~Executable();

  [[nodiscard]] const Signature& signature() const { return signature_; }
  [[nodiscard]] const Listing& listing() const { return listing_; }
  [[nodiscard]] std::string deviceName() const;
  [[nodiscard]] const std::string& notice() const { return notice_; }
  /// That of its file, if it came from one.
  [[nodiscard]] uint64_t checksum() const { return checksum_; }

 private:
  friend class Executor;
  explicit Executable(Listing listing);
  Status openDevice(const KernelOptions& options);
  /// `file` holds the constants, if it is not empty.
  Status prepare(const KernelOptions& options, std::string_view file);
  /// Whether this process was forked from the one that opened its device.
  [[nodiscard]] bool hasLostDevice() const;

  Listing listing_;
  Isa isa_{};
  Signature signature_;
  /// One per step; null for a reshape, whose result aliases its operand, and for the delegate's.
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::unique_ptr<vulkan::Delegate> delegate_;
  std::string notice_;
  uint64_t checksum_ = 0;
  /// For each step, whether it is a quantize that may find an input out of range.
  std::vector<bool> seesInputs_;
  unsigned generation_;
};

}  // namespace q8c
