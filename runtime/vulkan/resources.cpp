#include "runtime/vulkan/resources.h"

#include <cstring>

namespace q8c::vulkan {
namespace {

constexpr int64_t kUploadBytes = int64_t{32} << 20;
constexpr VkPipelineStageFlags kDeviceStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

std::optional<uint32_t> memoryTypeFor(const Device& device, uint32_t allowed, Buffer::Place place) {
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const bool isOnHost = place == Buffer::Place::Host;
  const VkMemoryPropertyFlags needed = isOnHost ? kMappable : 0;
  const VkMemoryPropertyFlags liked =
      isOnHost ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  for (const VkMemoryPropertyFlags flags : {needed | liked, needed}) {
    for (uint32_t i = 0; i < device.memory.memoryTypeCount; ++i) {
      if ((allowed >> i & 1U) != 0 && (device.memory.memoryTypes[i].propertyFlags & flags) == flags)
        return i;
    }
  }
  return std::nullopt;
}

}  // namespace

Status checkBindable(const Device& device, int64_t bytes) {
  if (roomFor(bytes) <= device.limits.bindingBytes) return {};
  return makeError(
      "a tensor has {} bytes, but {} binds at most {}; use smaller inputs, or the device 'cpu'",
      bytes, device.name, device.limits.bindingBytes);
}

Result<std::unique_ptr<Buffer>> Buffer::create(Device& device, int64_t bytes, Place place) {
  if (roomFor(bytes) > device.limits.allocationBytes) {
    return makeError(
        "it needs {} bytes in one piece, but {} allocates at most {}; use smaller inputs, or "
        "the device 'cpu'",
        bytes, device.name, device.limits.allocationBytes);
  }
  const Api& api = device.api;
  std::unique_ptr<Buffer> buffer(new Buffer(device));
  auto info = infoOf<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
  info.size = roomFor(bytes);
  info.usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  if (place == Place::Device)
    info.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
  buffer->handle_ =
      Q8C_TRY(vulkan::create(api.vkCreateBuffer, device.handle, info, "make a buffer"));
  VkMemoryRequirements needs{};
  api.vkGetBufferMemoryRequirements(device.handle, buffer->handle_, &needs);
  const std::optional<uint32_t> type = memoryTypeFor(device, needs.memoryTypeBits, place);
  if (!type) return makeError("{} has no memory that suits a buffer", device.name);
  const uint32_t heap = device.memory.memoryTypes[*type].heapIndex;
  if (needs.size > device.memory.memoryHeaps[heap].size)
    Q8C_TRY(check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "allocate a buffer"));
  auto memory = infoOf<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO);
  memory.allocationSize = needs.size;
  memory.memoryTypeIndex = *type;
  buffer->memory_ =
      Q8C_TRY(vulkan::create(api.vkAllocateMemory, device.handle, memory, "allocate a buffer"));
  Q8C_TRY(check(api.vkBindBufferMemory(device.handle, buffer->handle_, buffer->memory_, 0),
                "bind a buffer"));
  if (place == Place::Host)
    Q8C_TRY(check(
        api.vkMapMemory(device.handle, buffer->memory_, 0, VK_WHOLE_SIZE, 0, &buffer->mapped_),
        "map a buffer"));
  return buffer;
}

Buffer::~Buffer() {
  device_.api.vkDestroyBuffer(device_.handle, handle_, nullptr);
  device_.api.vkFreeMemory(device_.handle, memory_, nullptr);
}

Result<std::unique_ptr<Commands>> Commands::begin(Device& device, size_t dispatches) {
  const Api& api = device.api;
  std::unique_ptr<Commands> commands(new Commands(device));
  commands->receipt_ = Q8C_TRY(Buffer::create(device, 2 * sizeof(runs_), Buffer::Place::Host));
  std::memset(commands->receipt_->data(), 0, 2 * sizeof(runs_));
  const auto sets = static_cast<uint32_t>(std::max<size_t>(dispatches, 1));
  const std::array<VkDescriptorPoolSize, 2> sizes{
      {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, sets},
       {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, sets * (kBindings - 1)}}};
  auto descriptors =
      infoOf<VkDescriptorPoolCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO);
  descriptors.maxSets = sets;
  descriptors.poolSizeCount = sizes.size();
  descriptors.pPoolSizes = sizes.data();
  constexpr std::string_view kAction = "record commands";
  commands->descriptors_ =
      Q8C_TRY(create(api.vkCreateDescriptorPool, device.handle, descriptors, kAction));
  commands->fence_ =
      Q8C_TRY(create(api.vkCreateFence, device.handle,
                     infoOf<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO), kAction));
  auto pool = infoOf<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  pool.queueFamilyIndex = device.queueFamily;
  commands->pool_ = Q8C_TRY(create(api.vkCreateCommandPool, device.handle, pool, kAction));
  auto buffer = infoOf<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
  buffer.commandPool = commands->pool_;
  buffer.commandBufferCount = 1;
  Q8C_TRY(check(api.vkAllocateCommandBuffers(device.handle, &buffer, &commands->handle_), kAction));
  const auto start = infoOf<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  Q8C_TRY(check(api.vkBeginCommandBuffer(commands->handle_, &start), kAction));
  return commands;
}

Commands::~Commands() {
  device_.api.vkDestroyCommandPool(device_.handle, pool_, nullptr);
  device_.api.vkDestroyFence(device_.handle, fence_, nullptr);
  device_.api.vkDestroyDescriptorPool(device_.handle, descriptors_, nullptr);
}

void Commands::waitForWrites(VkPipelineStageFlags stages, VkAccessFlags accesses) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, accesses};
  device_.api.vkCmdPipelineBarrier(handle_, kDeviceStages, stages, 0, 1, &barrier, 0, nullptr, 0,
                                   nullptr);
}

void Commands::copy(const VkDescriptorBufferInfo& from, const VkDescriptorBufferInfo& to,
                    int64_t bytes) {
  if (bytes == 0) return;
  waitForWrites(VK_PIPELINE_STAGE_TRANSFER_BIT,
                VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT);
  const VkBufferCopy region{from.offset, to.offset, static_cast<VkDeviceSize>(bytes)};
  device_.api.vkCmdCopyBuffer(handle_, from.buffer, to.buffer, 1, &region);
}

Status Commands::dispatch(const Dispatch& call, const Bindings& bindings) {
  const Api& api = device_.api;
  const int64_t most = device_.limits.workgroups;
  const int64_t rows = (call.workgroups() + most - 1) / most;
  if (rows > most)
    return makeError("it needs more workgroups than {} has; use smaller inputs", device_.name);
  const int64_t columns = (call.workgroups() + rows - 1) / rows;

  auto request =
      infoOf<VkDescriptorSetAllocateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO);
  request.descriptorPool = descriptors_;
  request.descriptorSetCount = 1;
  request.pSetLayouts = &device_.setLayout;
  VkDescriptorSet set = VK_NULL_HANDLE;
  Q8C_TRY(check(api.vkAllocateDescriptorSets(device_.handle, &request, &set), "bind buffers"));
  std::array<VkWriteDescriptorSet, kBindings> writes{};
  for (uint32_t i = 0; i < kBindings; ++i) {
    writes[i].sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET;
    writes[i].dstSet = set;
    writes[i].dstBinding = i;
    writes[i].descriptorCount = 1;
    writes[i].descriptorType =
        i == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    writes[i].pBufferInfo = &bindings[i];
  }
  api.vkUpdateDescriptorSets(device_.handle, kBindings, writes.data(), 0, nullptr);

  VkPipeline pipeline = Q8C_TRY(device_.pipelineFor(call.shader, call.variant));
  waitForWrites(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_UNIFORM_READ_BIT |
                                                          VK_ACCESS_SHADER_READ_BIT |
                                                          VK_ACCESS_SHADER_WRITE_BIT);
  api.vkCmdBindPipeline(handle_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  api.vkCmdBindDescriptorSets(handle_, VK_PIPELINE_BIND_POINT_COMPUTE, device_.pipelineLayout, 0, 1,
                              &set, 0, nullptr);
  api.vkCmdDispatch(handle_, static_cast<uint32_t>(columns), static_cast<uint32_t>(rows), 1);
  return {};
}

Status Commands::end() {
  copy(receipt_->piece(0, 0), receipt_->piece(sizeof(runs_), 0), sizeof(runs_));
  waitForWrites(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  return check(device_.api.vkEndCommandBuffer(handle_), "record commands");
}

Status Commands::run() {
  ++runs_;
  std::memcpy(receipt_->data(), &runs_, sizeof(runs_));
  Q8C_TRY(device_.run(handle_, fence_));
  // Waiting may report success on a device that was lost, and leave the last run's results.
  if (std::memcmp(receipt_->data() + sizeof(runs_), &runs_, sizeof(runs_)) == 0) return {};
  return device_.giveUp();
}

Result<size_t> Uploads::add(std::span<const std::byte> bytes) {
  const int64_t size = std::ssize(bytes);
  Q8C_TRY(checkBindable(device_, size));
  if (std::ssize(waiting_) + roomFor(size) > std::min(kUploadBytes, device_.limits.allocationBytes))
    Q8C_TRY(flush());
  pieces_.push_back({buffers_.size(), std::ssize(waiting_), size});
  waiting_.insert(waiting_.end(), bytes.begin(), bytes.end());
  waiting_.resize(pieces_.back().offset + roomFor(size));
  return pieces_.size() - 1;
}

Status Uploads::flush() {
  const std::vector<std::byte> bytes = std::exchange(waiting_, {});
  const int64_t size = std::ssize(bytes);
  if (size == 0) return {};
  const std::unique_ptr<Buffer> staging =
      Q8C_TRY(Buffer::create(device_, size, Buffer::Place::Host));
  std::memcpy(staging->data(), bytes.data(), bytes.size());
  buffers_.push_back(Q8C_TRY(Buffer::create(device_, size, Buffer::Place::Device)));
  const std::unique_ptr<Commands> commands = Q8C_TRY(Commands::begin(device_, 0));
  commands->copy(staging->piece(0, size), buffers_.back()->piece(0, size), size);
  Q8C_TRY(commands->end());
  return commands->run();
}

VkDescriptorBufferInfo Uploads::operator[](size_t index) const {
  const Piece& piece = pieces_[index];
  return buffers_[piece.buffer]->piece(piece.offset, piece.bytes);
}

}  // namespace q8c::vulkan
