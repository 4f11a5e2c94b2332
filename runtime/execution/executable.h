#pragma once

#include <memory>

#include "runtime/format/listing.h"
#include "runtime/kernels/kernel_options.h"
#include "support/files.h"
#include "support/private_export.h"

namespace q8c {

class FileConstants;
class Kernel;
class Sizing;
class WeightStore;
struct KernelOperand;

namespace flow {
struct Block;
struct Flow;
class FlowRunner;
}  // namespace flow

namespace vulkan {
class Delegate;
}

/// A checked method with its weights packed for one instruction set.
class Q8C_PRIVATE_EXPORT Executable {
 public:
  /// Those of one program, which is what a Program holds. They share their packed weights.
  using Methods = std::vector<std::shared_ptr<const Executable>>;

  static Result<Methods> createAll(std::vector<Listing> listings,
                                   const KernelOptions& options = {});
  /// Takes over a copy of a .q8p file, and overwrites it.
  static Result<Methods> fromFile(const SharedBytes& copy, const KernelOptions& options = {});
  /// Reads a .q8p file, which it does not need afterwards.
  static Result<Methods> loadAll(const std::string& path, const KernelOptions& options = {});

  static Result<std::shared_ptr<const Executable>> create(Listing listing,
                                                          const KernelOptions& options = {});
  /// One method of a file.
  static Result<std::shared_ptr<const Executable>> load(const std::string& path,
                                                        const KernelOptions& options = {},
                                                        std::string_view method = {});
  /// The position of a method. The only one needs no name.
  static Result<size_t> find(const Methods& methods, std::string_view name);

  ~Executable();

  [[nodiscard]] const Signature& signature() const { return signature_; }
  [[nodiscard]] const Listing& listing() const { return listing_; }
  [[nodiscard]] std::string deviceName() const;
  [[nodiscard]] const std::string& notice() const { return notice_; }
  /// That of its file, if it came from one.
  [[nodiscard]] uint64_t checksum() const { return checksum_; }

 private:
  friend class Executor;
  friend class flow::FlowRunner;
  explicit Executable(Listing listing);
  /// `file` holds the constants, if it is not empty.
  static Result<Methods> prepareAll(std::vector<Listing> listings, const KernelOptions& options,
                                    std::string_view file);
  Status openDevice(const KernelOptions& options);
  /// The inputs and constants, among which a state has no elements.
  [[nodiscard]] Result<std::vector<KernelOperand>> firstValues() const;
  Status prepare(const KernelOptions& options, WeightStore& store, FileConstants* fromFile);
  /// Each gives the types of all values.
  Result<std::vector<TensorType>> prepareSteps(const KernelOptions& options, WeightStore& store,
                                               FileConstants* fromFile);
  Result<std::vector<TensorType>> prepareBlocks(const KernelOptions& options, WeightStore& store,
                                                FileConstants* fromFile);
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
  std::unique_ptr<Sizing> sizing_;
  unsigned generation_;

  // A method with control has blocks, and no kernels of its own.
  std::unique_ptr<const flow::Flow> flow_;
  std::vector<std::unique_ptr<Executable>> blocks_;
  /// Set if this is a block.
  const flow::Block* block_ = nullptr;
  const Executable* method_ = this;
};

}  // namespace q8c
