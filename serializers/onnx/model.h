#pragma once

#include <map>

#include "q8c/runtime/ops/op.h"
#include "q8c/runtime/tensor.h"

// An ONNX model as plain data, with only what q8c writes.
namespace q8c::onnx {

constexpr int64_t kOpset = 20;
/// A model that quantizes to uint16 needs this one.
constexpr int64_t kOpsetOfUint16 = 21;

/// The numbers are those of TensorProto.DataType.
enum class Type : uint8_t {
  Float = 1,
  Uint8 = 2,
  Int8 = 3,
  Uint16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Half = 10,
  Double = 11,
};

struct Value {
  std::string name;
  Type type = Type::Float;
};

struct Model {
  struct Body;
  struct Call {
    std::string op;
    /// An empty name skips an optional input.
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    /// Integers, floats, strings, or lists of integers.
    std::vector<Attribute> attributes;
    /// Whether it is one of ONNX Runtime's own ops.
    bool isContributed = false;
    std::vector<Body> bodies{};
  };
  struct Initializer {
    Value value;
    /// Only its sizes and bytes count.
    Tensor tensor;
  };
  struct Port {
    Value value;
    Shape shape;
    /// Of the type optional(tensor), which a call may leave out.
    bool isOptional = false;
  };
  /// A graph as an attribute. Its calls may read the values around it, and all initializers.
  struct Body {
    std::string name;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    std::vector<Call> calls;
  };

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Initializer> initializers;
  std::vector<Call> calls;
  std::string description;
  std::map<std::string, std::string> metadata;
};

/// Protocol buffers end at 2 GiB.
constexpr size_t kMaxModelBytes = INT32_MAX;

/// Gives the bytes written. Beyond `maxBytes`, the weights go to a file PATH.data beside the model.
Result<size_t> writeModel(const std::string& path, const Model& model,
                          size_t maxBytes = kMaxModelBytes);

}  // namespace q8c::onnx
