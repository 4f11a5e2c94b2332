#pragma once

#include <memory>

#include "runtime/kernel_options.h"
#include "runtime/listing.h"

namespace q8c {

class Kernel;

namespace vulkan {
class Delegate;
}

/// A checked listing with its weights packed for one instruction set. It is immutable, so any
/// number of sessions on any threads may share it.
class Program {
 public:
  static Result<std::shared_ptr<const Program>> create(Listing listing,
                                                       const KernelOptions& options = {});
  /// Maps a .q8p file.
  static Result<std::shared_ptr<const Program>> load(const std::string& path,
                                                     const KernelOptions& options = {});

  ~Program();

  [[nodiscard]] const Signature& signature() const { return signature_; }
  [[nodiscard]] const Listing& listing() const { return listing_; }
  /// The name of the Vulkan device that runs some of the steps; empty if none does.
  [[nodiscard]] std::string deviceName() const;
  /// Says why steps that were compiled for Vulkan run on the CPU unasked; otherwise empty.
  [[nodiscard]] const std::string& notice() const { return notice_; }

 private:
  friend class Session;
  explicit Program(Listing listing);
  static Result<std::shared_ptr<const Program>> build(Listing listing, const KernelOptions& options,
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
