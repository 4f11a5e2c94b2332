#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringMap.h>

#include "serializers/onnx/model.h"

namespace q8c::onnx {

using Attributes = std::vector<Attribute>;

/// Appends ops and constants to a model, under unique names.
class Builder {
 public:
  /// With `usesHalf`, the model's floats become halves.
  explicit Builder(bool usesHalf) : real_(usesHalf ? Type::Half : Type::Float) {}

  [[nodiscard]] Type real() const { return real_; }
  [[nodiscard]] Type typeOf(DType dtype) const;

  /// What is added from now on is named after `stem`.
  void nameAfter(std::string stem) { stem_ = std::move(stem); }
  /// Keeps a name for a port, and gives it; or another, if it is taken.
  std::string reserve(std::string_view name);
  Value addInput(const std::string& reserved, const TensorType& type);
  /// An input that a call may leave out. Gives what the call passed, or else `value`.
  Value addInputWithDefault(const std::string& reserved, const Tensor& value);
  void addOutput(const std::string& reserved, const Value& value, const TensorType& type);

  /// A value that a body is given.
  Value bodyInput(Type type) { return {freshName(), type}; }
  /// A graph for an attribute. `fill` adds its ops, and gives its outputs.
  Model::Body body(std::string name, std::vector<Model::Port> inputs,
                   llvm::function_ref<std::vector<Model::Port>()> fill);
  std::vector<Value> opWithBodies(llvm::ArrayRef<Type> types, std::string_view name,
                                  llvm::ArrayRef<Value> inputs, std::vector<Model::Body> bodies);
  /// Gives a symbol that depends on the data its value, an int64 vector of one.
  void defineSymbol(const Size& symbol, const Value& value) {
    known_[toString(Shape{symbol})] = value;
  }

  /// The result has the type of the first input.
  Value op(std::string_view name, llvm::ArrayRef<Value> inputs, Attributes attributes = {});
  /// Gives a result for each type.
  std::vector<Value> opWithResults(llvm::ArrayRef<Type> types, std::string_view name,
                                   llvm::ArrayRef<Value> inputs, Attributes attributes = {});
  Value opAs(Type type, std::string_view name, llvm::ArrayRef<Value> inputs,
             Attributes attributes = {});
  Value contributedOp(std::string_view name, llvm::ArrayRef<Value> inputs, Attributes attributes);
  Value cast(const Value& x, Type type);
  /// Bools and narrow integers become int32, as ONNX Runtime has few kernels for them.
  Value widened(const Value& x);
  Value reshape(const Value& x, const Shape& shape);
  Value slice(const Value& x, int64_t axis, const Size& start, const Size& count, int64_t step = 1);
  Value pad(const Value& x, const Shape& before, const Shape& after, const Value& fill);
  /// The int64 vector start, start + 1, ...
  Value iota(const Size& start, const Size& count);

  Value constant(Tensor tensor);
  /// Int8 or int16 levels as uint8 or uint16, half their range higher.
  Value shiftedConstant(const Tensor& levels);
  /// Of rank 0, and of any type but Double.
  Value scalar(double value, Type type);
  Value scalarLike(double value, const Value& x) { return scalar(value, x.type); }
  /// An int64 vector, computed from the inputs' shapes if need be.
  Value sizes(const Shape& shape);
  /// An int64 of rank 0.
  Value size(const Size& size);

  /// An int64 zero for each of these bools. One that is true fails the call, and ONNX Runtime's
  /// error then quotes `what`.
  Value failWhere(const Value& isBad, const std::string& what);

  /// The first size that ONNX has no exact arithmetic for.
  [[nodiscard]] const std::optional<std::string>& uncomputable() const { return uncomputable_; }
  /// The first float that was too large for a half, and too small to be a mask.
  [[nodiscard]] std::optional<float> overflowed() const { return overflowed_; }
  Model finish();

 private:
  std::string freshName();
  /// The tensor gives only the sizes and the bytes.
  Value initializer(Tensor tensor, Type type);
  Value computed(const Size& size);
  Value computed(const Real& real);
  Value wideConstant(double value);
  Value symbol(const std::string& name);

  Type real_;
  Model model_;
  std::string stem_;
  /// The last number that was appended to each name.
  llvm::StringMap<unsigned> names_;
  /// Small constants and computed sizes, by their contents.
  llvm::StringMap<Value> known_;
  std::optional<float> overflowed_;
  std::optional<std::string> uncomputable_;
};

}  // namespace q8c::onnx
