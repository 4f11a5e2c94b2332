#pragma once

#include <memory>

#include "runtime/kernel_options.h"
#include "runtime/listing.h"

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
  /// Maps a .q8p file.
  static Result<std::shared_ptr<const Executable>> load(const std::string& path,
                                                        const KernelOptions& options = {});

  ~Executable();

  [[nodiscard]] const Signature& signature() const { return signature_; }
  [[nodiscard]] const Listing& listing() const { return listing_; }
  [[nodiscard]] std::string deviceName() const;
  [[nodiscard]] const std::string& notice() const { return notice_; }

 private:
  friend class Executor;
  explicit Executable(Listing listing);
  static Result<std::shared_ptr<const Executable>> build(Listing listing,
                                                         const KernelOptions& options,
                                                         bool isMapped);
  Status openDevice(const KernelOptions& options);
  Status prepare(const KernelOptions& options, bool isMapped);

  Listing listing_;
  Isa isa_{};
  Signature signature_;
  /// One per step; null for a reshape, whose result aliases its operand, and for the delegate's.
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::unique_ptr<vulkan::Delegate> delegate_;
  std::string notice_;
};

}  // namespace q8c
