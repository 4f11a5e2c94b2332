#pragma once

#include <map>
#include <string>
#include <vector>

#include "q8c/runtime/tensor.h"

namespace q8c::xnnpack {

inline std::string_view bytesOf(const TensorView& tensor) {
  return {static_cast<const char*>(tensor.data), tensor.bytes()};
}

/// What follows the FlatBuffer in a .pte: constants, the first values of states, delegates' graphs
/// and their weights. Equal tensors are stored once.
class Segments {
 public:
  /// Each segment starts on a multiple of this, and so does the first in the file.
  static constexpr size_t kSegmentAlignment = 128;
  static constexpr uint32_t kConstants = 0;
  static constexpr uint32_t kFirstValues = 1;

  /// For kernels and delegates to read in each call. Gives an index into Layout::constantOffsets.
  uint32_t addConstant(const Tensor& tensor) { return constants_.add(tensor); }
  /// For a state to start from. Gives an index into Layout::firstValueOffsets.
  uint32_t addFirstValue(const Tensor& tensor) { return firstValues_.add(tensor); }
  /// For a delegate to pack as it loads. Gives the key, a digest of the bytes and the `context`.
  std::string addNamed(const Tensor& tensor, std::string_view context = {});
  /// Gives the index of its segment.
  uint32_t addBlob(std::string blob);

  struct Extent {
    uint64_t offset = 0;
    uint64_t size = 0;
  };
  struct Layout {
    std::vector<Extent> segments;
    std::vector<uint64_t> constantOffsets;
    std::vector<uint64_t> firstValueOffsets;
    std::map<std::string, uint32_t> namedSegments;
    /// The bytes, padding included. They are valid as long as the Segments are.
    std::vector<std::string_view> pieces;
    uint64_t bytes = 0;
  };
  [[nodiscard]] Layout layOut() const;

 private:
  /// The tensors of one segment, which count from 1.
  struct Pool {
    std::vector<Tensor> tensors;
    std::map<std::string, uint32_t> byDigest;

    uint32_t add(const Tensor& tensor);
  };

  Pool constants_;
  Pool firstValues_;
  std::map<std::string, Tensor> named_;
  std::vector<std::string> blobs_;
};

}  // namespace q8c::xnnpack
