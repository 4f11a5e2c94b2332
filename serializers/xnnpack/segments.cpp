#include "serializers/xnnpack/segments.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/MD5.h>
#include <llvm/Support/MathExtras.h>

#include "support/memory.h"

namespace q8c::xnnpack {
namespace {

/// XNNPACK may read this far past the end of a tensor.
constexpr size_t kOverread = 64;

void append(Segments::Layout& layout, std::string_view bytes) {
  layout.pieces.push_back(bytes);
  layout.bytes += bytes.size();
}

void appendZeros(Segments::Layout& layout, size_t count) {
  static constexpr std::array<char, Segments::kSegmentAlignment> kZeros{};
  append(layout, {kZeros.data(), count});
}

Segments::Extent appendAligned(Segments::Layout& layout, std::string_view bytes, size_t alignment) {
  appendZeros(layout, llvm::alignTo(layout.bytes, alignment) - layout.bytes);
  append(layout, bytes);
  return {layout.bytes - bytes.size(), bytes.size()};
}

/// Gives the tensors' offsets in their segment, after one that is reserved.
std::vector<uint64_t> appendSegment(Segments::Layout& layout, const std::vector<Tensor>& tensors) {
  const uint64_t start = appendAligned(layout, {}, Segments::kSegmentAlignment).offset;
  std::vector<uint64_t> offsets{0};
  for (const Tensor& tensor : tensors)
    offsets.push_back(appendAligned(layout, bytesOf(tensor), kAlignment).offset - start);
  appendZeros(layout, kOverread);
  layout.segments.push_back({start, layout.bytes - start});
  return offsets;
}

/// A digest of bytes, in hexadecimal.
std::string digestOf(std::string_view bytes) {
  llvm::MD5 hash;
  hash.update(llvm::StringRef(bytes));
  llvm::MD5::MD5Result digest;
  hash.final(digest);
  return digest.digest().str().str();
}

}  // namespace

uint32_t Segments::Pool::add(const Tensor& tensor) {
  const auto [entry, isNew] = byDigest.try_emplace(digestOf(bytesOf(tensor)), tensors.size() + 1);
  if (isNew) tensors.push_back(tensor);
  return entry->second;
}

std::string Segments::addNamed(const Tensor& tensor, std::string_view context) {
  std::string key = digestOf(bytesOf(tensor));
  if (!context.empty()) key = digestOf(key.append(context));
  named_.try_emplace(key, tensor);
  return key;
}

uint32_t Segments::addBlob(std::string blob) {
  blobs_.push_back(std::move(blob));
  return kFirstValues + static_cast<uint32_t>(blobs_.size());
}

Segments::Layout Segments::layOut() const {
  Layout layout;
  layout.constantOffsets = appendSegment(layout, constants_.tensors);
  layout.firstValueOffsets = appendSegment(layout, firstValues_.tensors);
  for (const std::string& blob : blobs_)
    layout.segments.push_back(appendAligned(layout, blob, kSegmentAlignment));
  for (const auto& [key, tensor] : named_) {
    layout.namedSegments[key] = static_cast<uint32_t>(layout.segments.size());
    // A weight that is also an embedding table is a window on the constants.
    const auto twin = constants_.byDigest.find(key);
    layout.segments.push_back(twin == constants_.byDigest.end()
                                  ? appendAligned(layout, bytesOf(tensor), kSegmentAlignment)
                                  : Extent{layout.constantOffsets[twin->second], tensor.bytes()});
  }
  appendZeros(layout, kOverread);
  return layout;
}

}  // namespace q8c::xnnpack
