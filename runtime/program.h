#pragma once

#include <memory>

#include "runtime/kernel_options.h"
#include "runtime/listing.h"

namespace q8c {

class Kernel;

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

 private:
  friend class Session;
  explicit Program(Listing listing);
  static Result<std::shared_ptr<const Program>> build(Listing listing, const KernelOptions& options,
                                                      bool isMapped);
  Status prepare(const KernelOptions& options, bool isMapped);

  Listing listing_;
  Isa isa_{};
  Signature signature_;
  /// One per step; null for a reshape, whose result aliases its operand.
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

}  // namespace q8c
