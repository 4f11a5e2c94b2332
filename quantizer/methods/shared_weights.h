#pragma once

#include "q8c/ir/graph.h"
#include "quantizer/methods/applied.h"

namespace q8c {

/// The constants whose elements several functions read. Each function is quantized by itself, but
/// the program should hold such a weight once, so all must change and round it alike.
class SharedWeights {
 public:
  /// The first rounding of a weight, and the parameters that it started from.
  struct Rounding {
    Dims dims;
    int axis;
    std::vector<QuantizeOp> wanted;
    Tensor levels;
    std::vector<QuantizeOp> channels;
    WeightRounding method;
  };
  struct Weight {
    /// Keeps the address from being used again.
    Tensor elements;
    size_t functions = 0;
    /// Whether all that read it are products, whose weight it is.
    bool isOnlyWeight = true;
    std::vector<Rounding> roundings{};
  };

  /// First makes equal constants share their elements.
  explicit SharedWeights(llvm::ArrayRef<Graph*> graphs);

  /// Null unless several functions read these elements.
  [[nodiscard]] Weight* find(const void* elements);

 private:
  std::map<const void*, Weight> weights_;
};

}  // namespace q8c
