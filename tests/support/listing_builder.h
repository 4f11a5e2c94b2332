#pragma once

#include "runtime/format/listing.h"
#include "tests/support/testing.h"

namespace q8c::testing {

/// Builds a listing from inputs, constants and steps in any order.
class ListingBuilder {
 public:
  struct Value {
    enum class Kind { Input, Constant, Step } kind;
    size_t index;
    TensorType type;

    [[nodiscard]] Dims dims() const { return type.exampleDims(); }
  };

  Size symbol(const Symbol& symbol) { return Size(listing_.symbols.emplace_back(symbol)); }

  Value input(const TensorType& type) {
    listing_.inputs.push_back({fmt::format("input{}", listing_.inputs.size()), {type}});
    return {Value::Kind::Input, listing_.inputs.size() - 1, type};
  }

  Value constant(const Tensor& data) {
    listing_.constants.push_back(data);
    return {Value::Kind::Constant, listing_.constants.size() - 1, data.type()};
  }
  Value constant(DType dtype, const Dims& dims) { return constant(seeded(dtype, dims)); }
  Value scalar(float value) { return constant(Tensor::filled(DType::Float32, {}, value)); }

  Value operator()(const Op& op, const std::vector<Value>& operands) {
    std::vector<TensorType> types;
    types.reserve(operands.size());
    for (const Value& operand : operands) types.push_back(operand.type);
    listing_.steps.push_back({std::string(op.name()), op, {}});
    operands_.push_back(operands);
    return {Value::Kind::Step, operands_.size() - 1, must(op.infer(types))};
  }

  [[nodiscard]] Listing finish(const std::vector<Value>& outputs) const {
    Listing listing = listing_;
    const auto idOf = [&](const Value& value) {
      const size_t firsts[] = {0, listing.inputs.size(), listing.firstResult()};
      return static_cast<ValueId>(firsts[static_cast<size_t>(value.kind)] + value.index);
    };
    for (size_t step = 0; step < operands_.size(); ++step) {
      for (const Value& operand : operands_[step])
        listing.steps[step].operands.push_back(idOf(operand));
    }
    for (const Value& output : outputs)
      listing.outputs.push_back({fmt::format("output{}", idOf(output)), idOf(output)});
    return listing;
  }

 protected:
  Tensor seeded(DType dtype, const Dims& dims) { return randomTensor(dtype, dims, ++seed_); }

 private:
  Listing listing_;
  std::vector<std::vector<Value>> operands_;
  unsigned seed_ = 0;
};

}  // namespace q8c::testing
