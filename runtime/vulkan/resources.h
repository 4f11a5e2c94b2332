#pragma once

#include "runtime/vulkan/device.h"

// Objects on a device, which must outlive them.
namespace q8c::vulkan {

/// Each piece of a buffer can be bound, and has at least a word that a shader may read.
constexpr int64_t roomFor(int64_t bytes) {
  return (std::max<int64_t>(bytes, 1) + kBindingAlignment - 1) / kBindingAlignment *
         kBindingAlignment;
}

class Buffer {
 public:
  enum class Place : uint8_t { Device, Host };

  static Result<std::unique_ptr<Buffer>> create(Device& device, int64_t bytes, Place place);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  [[nodiscard]] VkDescriptorBufferInfo piece(int64_t offset, int64_t bytes) const {
    return {handle_, static_cast<VkDeviceSize>(offset), static_cast<VkDeviceSize>(roomFor(bytes))};
  }
  /// Null unless it is on the host.
  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(mapped_); }

 private:
  explicit Buffer(Device& device) : device_(device) {}

  Device& device_;
  VkBuffer handle_ = VK_NULL_HANDLE;
  VkDeviceMemory memory_ = VK_NULL_HANDLE;
  void* mapped_ = nullptr;
};

/// Commands that are recorded once and run any number of times. Each sees what those before wrote.
class Commands {
 public:
  using Bindings = std::array<VkDescriptorBufferInfo, kBindings>;

  static Result<std::unique_ptr<Commands>> begin(Device& device, size_t dispatches);
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;
  ~Commands();

  void copy(const VkDescriptorBufferInfo& from, const VkDescriptorBufferInfo& to, int64_t bytes);
  Status dispatch(const Dispatch& call, const Bindings& bindings);
  Status end();
  /// Returns when the host can read the results.
  Status run();

 private:
  explicit Commands(Device& device) : device_(device) {}
  void waitForWrites(VkPipelineStageFlags stages, VkAccessFlags accesses);

  Device& device_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkDescriptorPool descriptors_ = VK_NULL_HANDLE;
  VkCommandBuffer handle_ = VK_NULL_HANDLE;
  VkFence fence_ = VK_NULL_HANDLE;
  /// The number of the run, and the copy of it that the last command makes.
  std::unique_ptr<Buffer> receipt_;
  uint64_t runs_ = 0;
};

/// Bytes that stay on the device, in few allocations.
class Uploads {
 public:
  explicit Uploads(Device& device) : device_(device) {}

  /// Gives their index. They may wait on the host until flush().
  Result<size_t> add(std::span<const std::byte> bytes);
  Status flush();
  [[nodiscard]] VkDescriptorBufferInfo operator[](size_t index) const;

 private:
  struct Piece {
    size_t buffer;
    int64_t offset;
    int64_t bytes;
  };

  Device& device_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::vector<Piece> pieces_;
  std::vector<std::byte> waiting_;
};

/// Fails if a shader could not be given so many bytes at once.
Status checkBindable(const Device& device, int64_t bytes);

}  // namespace q8c::vulkan
