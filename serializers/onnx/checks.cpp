#include "serializers/onnx/checks.h"

#include <llvm/ADT/StringSet.h>

namespace q8c::onnx {

void Checks::add(const Value& isBad, const std::string& what) {
  passed_.push_back(out_.failWhere(isBad, what));
}

void Checks::addSizes(const Graph& graph, llvm::ArrayRef<Value> ports) {
  out_.nameAfter("sizes");
  const auto less = [&](const Value& a, const Value& b) {
    return out_.opAs(Type::Bool, "Less", {a, b});
  };
  llvm::StringSet<> decided;
  for (size_t index = 0; index < ports.size(); ++index) {
    const Node& input = *graph.inputs()[index];
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      const Size& size = input.shape()[axis];
      if (size.isConstant()) continue;
      const std::optional<Size::Linear> linear = size.asLinear();
      const bool decides = linear && decided.insert(linear->symbol).second;
      const Size::Range range = size.range();
      const Value given =
          out_.opAs(Type::Int64, "Shape", ports[index], {{"start", axis}, {"end", axis + 1}});
      const auto forbidOutside = [&](const Size& least, const Size& most, const std::string& what) {
        const Value isBelow = less(given, out_.sizes({least}));
        add(out_.op("Or", {isBelow, less(out_.sizes({most}), given)}),
            fmt::format("{}.shape[{}] must be {}", input.name(), axis, what));
      };
      if (decides) forbidOutside(range.min, range.max, detail::describeRange(range));
      if (!decides || linear->coefficient != 1) forbidOutside(size, size, size.str());
    }
  }
  for (const SizeCondition& condition : graph.conditions) {
    const Value margin = out_.sizes({condition.margin});
    add(less(margin, out_.sizes({0})), "the model was exported for sizes with " + condition.text);
  }
}

void Checks::addAssertion(const Node& node) {
  const Node& condition = *node.operand(0);
  const Value fails =
      out_.cast(out_.op("Not", out_.get(condition, out_.frameOf(condition))), Type::Int64);
  const Value count = out_.op("ReduceSum", out_.reshape(fails, {elementCount(condition.shape())}));
  add(out_.cast(count, Type::Bool), node.as<AssertOp>()->message);
  out_.define(node, {out_.scalar(1, Type::Bool), {}});
}

void Checks::addSize(const Node& node) {
  const Size& symbol = node.as<SizeOp>()->symbol;
  const Size::Range range = symbol.range();
  const Value number = out_.get(*node.operand(0));
  const Value size = out_.reshape(number, {1});
  const Value isBelow = out_.opAs(Type::Bool, "Less", {size, out_.sizes({range.min})});
  add(out_.op("Or", {isBelow, out_.opAs(Type::Bool, "Less", {out_.sizes({range.max}), size})}),
      fmt::format("{} must be {}", node.operand(0)->name(), detail::describeRange(range)));
  out_.defineSymbol(symbol, size);
  out_.define(node, {number, {}});
}

Value Checks::passed() {
  return passed_.empty() ? out_.sizes({0})
                         : out_.op("ReduceSum", out_.op("Concat", passed_, {{"axis", int64_t{0}}}));
}

Value Checks::after(const Value& value, int rank) {
  if (passed_.empty()) return value;
  const Value zero = passed();
  // Older releases of ONNX Runtime infer a wrong rank from a sum with an empty shape.
  if (rank == 0)
    return out_.op("Squeeze", out_.op("Expand", {value, out_.op("Add", {out_.sizes({1}), zero})}));
  const Value shape = out_.op("Add", {out_.opAs(Type::Int64, "Shape", value), zero});
  // ONNX Runtime would merge a Reshape with its neighbours, and drop the checks with its operand.
  return out_.op("Expand", {value, shape});
}

}  // namespace q8c::onnx
